import json

import pytest
from pydantic import BaseModel

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import fill
from planloop_contracts.schemas import violation
from planloop_planner.draft import read_steps
from planloop_runtime.inference.client import Reply
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.tool import tool
from tests.support.planning import plan_for, step, steps
from tests.support.replies import Replies

TABLE = {"pets.csv": "name,kind,kg\nRex,dog,30\nTom,cat,4\n"}
NOTES = {"door.md": "The alarm code is 4471.", "plants.md": "Water the fern weekly."}
ASK = step("answer", "ask", prompt="{{goal}}")
QUERY = step("data", "query_table", path=["pets.csv"], question="heaviest pet")


def tools_of(plan):
    return [step.tool for step in plan.all_steps]


async def test_the_answer_of_a_plan_that_saves_is_the_text_saved(tmp_path):
    written = steps(
        QUERY, step("text", "ask", prompt="A note"), step("save", "write_file", path="a.md", text="{{text}}")
    )
    plan = await plan_for(tmp_path, "Which pet is heaviest? Save a note to a.md", Replies(written), TABLE)
    assert tools_of(plan) == ["query_table", "ask", "write_file", "echo"]
    assert plan.merge.args == {"text": "{{text}}"}
    assert plan.steps[0].args["path"] == "pets.csv"
    assert plan.steps[1].steps_read() == ["data"]
    assert [step.title for step in plan.steps] == ["Query pets.csv", "Write the text of a.md", "Save a.md"]
    assert all(step.on_error is None for step in plan.all_steps)


async def test_a_requested_file_gets_its_step(tmp_path):
    plan = await plan_for(tmp_path, "Export the heaviest pet to top.csv", Replies(steps(QUERY)), TABLE)
    assert plan.steps[0].args["csv"] is True
    assert (plan.steps[1].tool, plan.steps[1].args) == ("save_table", {"path": "top.csv", "table": "{{data}}"})


async def test_a_write_that_nobody_asked_for_goes_and_the_question_is_the_goal(tmp_path):
    written = steps(QUERY, step("save", "write_file", path="a.md", text="{{data}}"))
    plan = await plan_for(tmp_path, "Which dog is heaviest?", Replies(written), TABLE)
    assert [step.args for step in plan.all_steps] == [{"path": "pets.csv", "question": "Which dog is heaviest?"}]


async def test_text_that_the_planner_made_up_is_written_from_the_results(tmp_path):
    written = steps(QUERY, step("save", "write_file", path="a.md", text="Fido weighs most."))
    plan = await plan_for(tmp_path, "Save a note on the heaviest pet to a.md", Replies(written), TABLE)
    assert plan.dependencies()["save"] == ["text"]
    assert plan.dependencies()["text"] == ["data"]


@pytest.mark.parametrize("written", [[ASK], [step("file", "read_file", path="plants.md"), ASK]])
async def test_a_fact_in_the_notes_is_searched_for(tmp_path, written):
    plan = await plan_for(tmp_path, "What is the alarm code?", Replies(steps(*written)), NOTES)
    assert [(s.tool, s.args) for s in plan.all_steps] == [("query_texts", {"question": "What is the alarm code?"})]


async def test_an_edit_is_made_once_and_saved(tmp_path):
    read, again = step("file", "read_file", path="door.md"), step("again", "ask", prompt="Edit {{answer}}")
    plan = await plan_for(tmp_path, "In door.md change 4471 to 9000", Replies(steps(read, ASK, again)), NOTES)
    assert tools_of(plan) == ["read_file", "ask", "write_file", "echo"]
    assert plan.steps[2].args == {"path": "door.md", "text": "{{answer}}"}


async def test_a_plain_question_leaves_the_notes_alone(tmp_path):
    plan = await plan_for(tmp_path, "Why is the sky blue?", Replies(steps(ASK)), NOTES)
    assert [step.args for step in plan.all_steps] == [{"prompt": "Why is the sky blue?"}]


@pytest.mark.parametrize("prompt", ["{{goal}}", "Explain {{name}} and {{ a.b }}"])
async def test_braces_in_the_goal_stay_text(tmp_path, prompt):
    goal = r"What do {{name}}, {{ a.b }}, {{answer}}, {{inputs.x}} and \{{ mean?"
    plan = await plan_for(tmp_path, goal, Replies(steps(step("answer", "ask", prompt=prompt))))
    assert fill(plan.steps[0].args["prompt"], None) == goal


async def test_prose_an_unknown_tool_and_a_cycle_are_each_refused_by_name(tmp_path):
    cycle = steps(step("a", "ask", prompt="{{b}}"), step("b", "ask", prompt="{{a}}"))
    replies = Replies("I wrote the file for you.", steps(step("a", "browse")), cycle)
    with pytest.raises(PlanloopError, match=r"expected JSON.*unknown tool 'browse'.*cycle") as refusal:
        await plan_for(tmp_path, "Say hello", replies)
    assert refusal.value.code == "no_plan"
    assert len(replies.calls) == 3
    assert "expected JSON" in replies.questions[1]
    assert "unknown tool 'browse'" in replies.questions[2]
    assert replies.calls[0].messages[:-1] == replies.calls[2].messages[:-1]


async def test_a_plan_that_was_cut_off_never_runs(tmp_path):
    replies = Replies(Reply(json.dumps(steps(step("cut", "ask", prompt="x"))), truncated=True), steps(ASK))
    plan = await plan_for(tmp_path, "Say hello", replies)
    assert plan.steps[0].id == "answer"


async def test_the_schema_admits_only_what_exists(tmp_path):
    replies = Replies(steps(QUERY))
    await plan_for(tmp_path, "Which pet is heaviest?", replies, TABLE)
    schema = replies.calls[0].json_schema
    assert violation(steps(QUERY), schema) is None
    for wrong in (
        step("a", "read_file", path="x.csv"),
        step("a", "write_file", path="a", text="b"),
        step("a", "search", query="q"),
    ):
        assert violation(steps(wrong), schema)


class Address(BaseModel):
    city: str


@tool(effects="outside")
def ship(to: Address, boxes: int) -> str:
    """Ships boxes."""
    return "sent"


async def test_a_users_tool_is_offered_with_its_own_schema(tmp_path):
    written = steps(step("n", "compute", question="2 * 3"), step("go", "ship", to={"city": "Cork"}, boxes="{{n}}"))
    replies = Replies(written)
    plan = await plan_for(tmp_path, "Ship 2 * 3 boxes to Cork", replies, own_tools=[ship])
    assert tools_of(plan) == ["compute", "ship"]
    assert "Ships boxes." in replies.questions[0]
    assert violation(written, replies.calls[0].json_schema) is None
    assert violation(steps(step("go", "ship", to={}, boxes=1)), replies.calls[0].json_schema)


async def test_constraints_inputs_and_lessons_are_used(tmp_path):
    replies = Replies(steps(ASK))
    fields = {"constraints": ["In French."], "inputs": {"who": "Ada"}, "lessons": ["Keep it short."]}
    plan = await plan_for(tmp_path, "Greet them", replies, **fields)
    assert all(text in replies.questions[0] for text in ("In French.", "Ada", "Keep it short."))
    assert plan.steps[0].args["prompt"] == "Greet them\nIn French.\nwho: {{inputs.who}}"


@pytest.mark.parametrize(
    ("goal", "cause"),
    [("Summarise pet.csv", "did you mean pets.csv"), ("Save a poem to docs/a.md", "docs/a.md, which is read-only")],
)
async def test_an_impossible_goal_is_told_why_with_no_model_call(tmp_path, goal, cause):
    replies = Replies(steps(ASK))
    with pytest.raises(PlanloopError, match=cause):
        await plan_for(tmp_path, goal, replies, TABLE, read_only=["docs/**"])
    assert not replies.calls


async def test_a_large_workspace_is_shown_as_a_glob_and_the_files_that_matter(tmp_path):
    files = {f"days/{n:03}.csv": "hour,visits\n1,2\n" for n in range(250)} | NOTES
    files |= {f"a/{n}.md": "Nothing." for n in range(300)}
    replies = Replies(steps(ASK))
    await plan_for(tmp_path, "How many visits were there, and who has the door key?", replies, files)
    assert "Table days/*.csv (hour, visits)" in replies.questions[0]
    assert "Texts: door.md" in replies.questions[0]
    assert len(replies.questions[0]) < 700


def test_repeated_and_reserved_ids_are_renamed_with_their_references():
    written = steps(
        step("merge", "ask", prompt="x"), step("a", "ask", prompt="{{merge}}"), step("a", "ask", prompt="{{a}}")
    )
    read = read_steps(json.dumps(written), "")
    assert [(step.id, step.steps_read()) for step in read] == [("merge2", []), ("a", ["merge2"]), ("a2", ["a"])]


@pytest.mark.parametrize("name", ["plan", "calls", "mend"])
def test_the_examples_are_plans(name):
    for message in load_prompt("planloop_planner", name).prefix[2::2]:
        assert read_steps(message.content, "")


async def test_a_sum_of_what_a_file_holds_is_calculated_and_not_asked(tmp_path):
    written = steps(step("file", "read_file", path="n.txt"), ASK)
    plan = await plan_for(tmp_path, "Add up the numbers in n.txt", Replies(written), {"n.txt": "1\n2\n"})
    assert (tools_of(plan), plan.steps[1].steps_read()) == (["read_file", "compute"], ["file"])


@pytest.mark.parametrize(("goal", "count"), [("Summarise the notes", 2), ("Summarise the door notes", 1)])
async def test_a_goal_about_several_texts_reads_them_all(tmp_path, goal, count):
    plan = await plan_for(tmp_path, goal, Replies(steps(step("file", "read_file", path="door.md"), ASK)), NOTES)
    assert len(plan.steps[-1].steps_read()) == tools_of(plan).count("read_file") == count


@pytest.mark.parametrize(("question", "kept"), [("(9719 + 2749) * 57", True), ("9719 + 2749", False)])
async def test_a_bare_calculation_stays_only_if_it_has_all_the_goals_numbers(tmp_path, question, kept):
    written = Replies(steps(step("answer", "compute", question=question)))
    plan = await plan_for(tmp_path, "Add 9719 to 2,749 and multiply by 57", written)
    assert (plan.steps[0].args["question"] == question) == kept


async def test_one_query_takes_the_place_of_a_query_for_each_table_and_of_spare_looks(tmp_path):
    written = steps(
        step("a", "query_table", path=["pets.csv"], question="{{goal}}"),
        step("b", "query_table", path=["vets.csv"], question="{{goal}}"),
        step("c", "compare_files", first="pets.csv", second="vets.csv"),
    )
    plan = await plan_for(
        tmp_path, "Which pet has no vet?", Replies(written), TABLE | {"vets.csv": "pet,vet\nRex,Al\n"}
    )
    assert [step.args["path"] for step in plan.all_steps] == [["pets.csv", "vets.csv"]]


@pytest.mark.parametrize(("wish", "added"), [("and sort it", ["sort"]), ("but do not sort it", [])])
async def test_a_list_gets_the_cleaning_that_the_model_forgot(tmp_path, wish, added):
    written = steps(step("data", "clean_list", path="birds.txt", actions=["dedupe line"]))
    goal = f"Remove duplicates from birds.txt {wish}. Save it as tidy.txt"
    plan = await plan_for(tmp_path, goal, Replies(written), {"birds.txt": "wren\ntit\nwren\nowl\n"})
    assert plan.steps[0].args["actions"] == ["dedupe line", *added]


@pytest.mark.parametrize(("wish", "kept"), [("sorted", []), ("sorted, in capitals", ["uppercase line"])])
async def test_a_lists_case_changes_only_if_the_goal_speaks_of_it(tmp_path, wish, kept):
    written = steps(step("data", "clean_list", path="birds.txt", actions=["uppercase line", "sort line"]))
    goal = f"Save birds.txt as tidy.txt, {wish}"
    plan = await plan_for(tmp_path, goal, Replies(written), {"birds.txt": "wren\ntit\nwren\nowl\n"})
    assert plan.steps[0].args["actions"] == [*kept, "sort line"]


LISTS = {"birds.txt": "wren\ntit\nwren\nowl\n", "more.txt": "owl\njay\nrook\njay\n"}


async def test_lists_that_are_to_be_merged_are_cleaned_in_one_step(tmp_path):
    written = steps(
        step("data", "query_table", path=[*LISTS], question="{{goal}}"),
        step("one", "clean_list", path="birds.txt", actions=["dedupe line"]),
        step("two", "clean_list", path="more.txt", actions=["dedupe line"]),
    )
    plan = await plan_for(tmp_path, "Merge birds.txt and more.txt into all.txt, sorted", Replies(written), LISTS)
    assert [step.args for step in plan.all_steps] == [
        {"path": [*LISTS], "actions": ["dedupe line", "sort"]},
        {"path": "all.txt", "table": "{{data}}"},
    ]


async def test_lists_that_are_to_run_backwards_are_not_sorted_forwards(tmp_path):
    written = steps(step("data", "query_table", path=[*LISTS], question="{{goal}}"))
    goal = "Combine birds.txt and more.txt into all.txt, sorted from Z to A"
    long = {name: text * 400 for name, text in LISTS.items()}
    assert tools_of(await plan_for(tmp_path, goal, Replies(written), long)) == ["query_table", "save_table"]


@pytest.mark.parametrize(("more", "tool"), [("", "clean_list"), (", leaving out the owls", "query_table")])
async def test_rows_that_are_only_put_in_order_reach_a_text_file_by_code(tmp_path, more, tool):
    query = step("data", "query_table", path=[*LISTS], question="{{goal}}")
    written = steps(query, step("text", "ask", prompt="{{goal}} {{data}}"))
    goal = f"Combine birds.txt and more.txt into all.txt, from A to Z{more}"
    long = {name: text * 400 for name, text in LISTS.items()}
    assert tools_of(await plan_for(tmp_path, goal, Replies(written), long)) == [tool, "save_table"]


@pytest.mark.parametrize(("more", "asks"), [("", False), (" and explain the result", True)])
async def test_a_saved_table_is_not_copied_out_by_a_model_as_well(tmp_path, more, asks):
    written = steps(QUERY, step("text", "ask", prompt="Put {{data}} in a file"))
    plan = await plan_for(tmp_path, f"Export the dogs to dogs.csv{more}", Replies(written), TABLE)
    assert ("ask" in tools_of(plan), "save_table" in tools_of(plan)) == (asks, True)


async def test_braces_round_a_word_of_a_question_name_no_step(tmp_path):
    written = steps(step("data", "query_table", path=["pets.csv"], question="count not {{dog}}"))
    plan = await plan_for(tmp_path, "How many pets are no dogs?", Replies(written), TABLE)
    assert plan.steps[0].args["question"] == "How many pets are no dogs?"


@pytest.mark.parametrize(("files", "most"), [(TABLE, 3), (TABLE | NOTES, 12)])
async def test_a_short_goal_on_tables_alone_gets_a_short_plan(tmp_path, files, most):
    await plan_for(tmp_path, "Which pet is heaviest?", replies := Replies(steps(QUERY)), files)
    assert replies.calls[0].json_schema["properties"]["steps"]["maxItems"] == most


async def test_queries_that_each_add_words_to_the_goal_are_one_query(tmp_path):
    written = steps(*(step(word, "query_table", path=["pets.csv"], question=f"{{{{goal}}}} {word}") for word in "ab"))
    plan = await plan_for(tmp_path, "Which kind weighs most?", Replies(written), TABLE)
    assert [step.args["question"] for step in plan.all_steps] == ["Which kind weighs most?"]
