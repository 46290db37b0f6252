"""A small model's choice of a tool that does not fit the files, or of a file that the goal does not mean."""

import json

import pytest

from planloop_contracts.schemas import violation
from planloop_contracts.task import Deliverable
from planloop_planner.loop import next_turn
from tests.support.pet_folder import FILES, LETTER, QUERY, SAVE, actions
from tests.support.planning import after, job_of, step, steps
from tests.support.replies import Replies

TWO = FILES | {"old.csv": "name,kind,kg\nRex,dog,28\n"}
CHANGE = step("c", "change_table", path="pets.csv", request="{{goal}}")
REPORT = step("w", "write_report", path="pets.pdf", request="{{goal}}", results=["{{q}}"])
BILLS = {"a.txt": "Total: 4", "b.txt": "Total: 5"}
TELL = {"wanted": [{"tell": "it"}]}


async def second_try(tmp_path, goal, wrong, right, files=FILES, **closed):
    """The plan that follows a wrong one, which the second schema must rule out."""
    planned = await next_turn(job_of(tmp_path, goal, replies := Replies(wrong, right, **closed), files))
    schema = replies.calls[1].json_schema
    assert violation(wrong, schema) and violation(right, schema) is None
    assert [each.tool for each in planned.plan.steps] == [each["tool"] for each in right["steps"]]
    return planned


async def test_tables_are_compared_as_tables_and_that_comparison_is_the_answer(tmp_path):
    wrong, right = (
        TELL | steps(step("c", tool, first="old.csv", second="pets.csv"))
        for tool in ("compare_files", "compare_tables")
    )
    planned = await second_try(tmp_path, "What changed?", wrong, right, TWO)
    assert planned.final and not planned.warnings


@pytest.mark.parametrize(("wants", "tool"), [("answer", "query_texts"), ("lines", "grep")])
async def test_lines_are_matched_only_if_the_goal_is_no_question_on_what_the_texts_say(tmp_path, wants, tool):
    grep, ask = (
        TELL | steps(each)
        for each in (step("g", "grep", pattern="walk"), step("q", "query_texts", question="{{goal}}"))
    )
    planned = await next_turn(job_of(tmp_path, "The walk?", replies := Replies(grep, wants, ask), FILES))
    assert (planned.plan.steps[0].tool, planned.warnings) == (tool, [])
    assert wants == "lines" or violation(grep, replies.calls[2].json_schema)


@pytest.mark.parametrize(
    "ending",
    [
        [step("w", "save_table", path="pets.pdf", table="{{q}}")],
        [step("t", "ask", prompt="Write on pets"), step("w", "write_file", path="pets.pdf", text="{{t}}")],
    ],
)
async def test_a_document_that_would_fail_or_be_made_up_is_written_as_a_report(tmp_path, ending):
    wanted = {"wanted": [{"make": "pets.pdf"}]}
    planned = await second_try(tmp_path, "A page", wanted | steps(QUERY, *ending), wanted | steps(QUERY, REPORT))
    assert not planned.warnings


async def test_a_file_of_a_format_that_its_tool_cannot_make_is_refused(tmp_path):
    wrong, right = (steps(QUERY, step("d", "draw_chart", path=path, table="{{q}}")) for path in ("a.xlsx", "a.PNG"))
    planned = await next_turn(job_of(tmp_path, "Plot", replies := Replies(wrong, right), FILES))
    assert actions(planned) == right["steps"] and "draw_chart cannot make a.xlsx" in replies.questions[1]


@pytest.mark.parametrize(("goal", "is_owed"), [("A page with a chart", False), ("A page, and kg.png", True)])
async def test_a_chart_is_owed_beside_a_report_only_if_the_goal_names_its_file(tmp_path, goal, is_owed):
    wanted = [Deliverable(kind="make", what=name) for name in ("pets.pdf", "kg.png")]
    done = after((QUERY, "Rex"), (REPORT | {"args": REPORT["args"] | {"request": goal}}, "Wrote it")) | {
        "wanted": wanted,
        "changed": {"w": ["pets.pdf"]},
    }
    chart = steps(step("d", "draw_chart", path="kg.png", table="{{q}}"))
    replies = Replies(chart if is_owed else {"language": "English", "answer": "Done."})
    ended = await next_turn(job_of(tmp_path, goal, replies, FILES, **done))
    if is_owed:
        assert violation(steps(step("d", "write_file", path="kg.png", text="A chart")), replies.calls[0].json_schema)
    assert actions(ended) == chart["steps"] if is_owed else ended.outcome == "done"


async def test_a_change_that_is_listed_as_a_new_file_is_listed_anew(tmp_path):
    wrong = {"wanted": [{"make": "pets.csv"}]} | steps(CHANGE, step("s", "save_table", path="pets.csv", table="{{c}}"))
    await second_try(tmp_path, "Make Rex heavier", wrong, {"wanted": [{"change": "pets.csv"}]} | steps(CHANGE))


async def test_a_table_may_be_split_into_a_new_folder(tmp_path):
    split = {"wanted": [{"make": "kinds/"}]} | steps(CHANGE)
    planned = await next_turn(job_of(tmp_path, "A file for each kind", replies := Replies(split), FILES))
    assert (len(replies.calls), planned.warnings) == (1, [])


async def test_a_second_file_is_changed_only_if_the_goal_speaks_of_it(tmp_path):
    other = step("o", "change_table", path="old.csv", request="Add Bo")
    both = {"wanted": [{"change": "old.csv"}, {"change": "pets.csv"}]} | steps(other, CHANGE)
    one = {"wanted": [{"change": "pets.csv"}]} | steps(CHANGE)
    planned = await second_try(tmp_path, "Add Bo to pets.csv", both, one, TWO)
    assert planned.warnings == ["The model first meant to change old.csv, so check which files are changed."]
    planned = await next_turn(job_of(tmp_path, "Add Bo to pets.csv and the old list", Replies(both), TWO))
    assert (len(planned.plan.steps), planned.warnings) == (2, [])


async def test_a_template_is_not_filled_onto_itself(tmp_path):
    wrong, right = (
        {"wanted": [{"make": path}]}
        | steps(step("f", "fill_template", template="letter.txt", path=path, values={"kg": 3}))
        for path in ("letter.txt", "letter_filled.txt")
    )
    await second_try(tmp_path, "Fill it in", wrong, right, FILES | LETTER)


@pytest.mark.parametrize(("wants", "tool"), [("answer", "query_table"), ("letters", "mail_merge")])
async def test_a_question_is_not_made_into_letters(tmp_path, wants, tool):
    merge = step("m", "mail_merge", template="letter.txt", table="pets.csv", path="out/", request="{{goal}}")
    letters, ask = (
        {"wanted": [{"make": "out/"}]} | steps(merge),
        TELL | steps(step("q", "query_table", path="pets.csv", question="{{goal}}")),
    )
    planned = await next_turn(
        job_of(tmp_path, "Who is heavy?", replies := Replies(letters, ask, letters_or_answer=wants), FILES | LETTER)
    )
    assert (planned.plan.steps[0].tool, planned.warnings) == (tool, [])
    assert wants == "letters" or [bool(violation(each, replies.calls[1].json_schema)) for each in (letters, ask)] == [
        True,
        False,
    ]


async def test_a_report_keeps_the_queries_that_a_lone_chart_would_waste(tmp_path):
    wanted, total = {"wanted": [{"make": "pets.pdf"}]}, step("t", "query_table", path=["pets.csv"], question="total kg")
    chart = step("w", "draw_chart", path="pets.pdf", table="{{q}}")
    report = REPORT | {"args": REPORT["args"] | {"results": ["{{q}}", "{{t}}"]}}
    for wrong in (steps(QUERY, total, chart), steps(QUERY, total, total | {"id": "u"}, report)):
        replies = Replies(wanted | steps(QUERY, total, chart), wanted | steps(QUERY, total, report))
        planned = await next_turn(job_of(tmp_path, "A page", replies, FILES))
        assert planned.plan.steps[-1].tool == "write_report" and violation(wanted | wrong, replies.calls[1].json_schema)
    planned = await next_turn(job_of(tmp_path, "A chart", Replies(wanted | steps(QUERY, chart)), FILES))
    assert (actions(planned), planned.warnings) == ([QUERY, chart], [])


async def test_a_step_that_would_not_see_the_reading_must_begin_with_it(tmp_path):
    wanted = {"wanted": [{"make": "top.csv"}, {"tell": "why"}]}
    blind, bare, seeing = (
        wanted | steps(QUERY, step("a", "ask", prompt=prompt), SAVE) for prompt in ("Why?", "{{q}}", "{{q}}\nWhy?")
    )
    planned = await next_turn(job_of(tmp_path, "Save it, and say why", replies := Replies(blind, seeing), FILES))
    assert (actions(planned), planned.warnings) == (seeing["steps"], [])
    assert [bool(violation(each, replies.calls[1].json_schema)) for each in (blind, bare, seeing)] == [
        True,
        True,
        False,
    ]


async def test_the_file_that_is_listed_is_the_one_that_is_changed(tmp_path):
    wanted = {"wanted": [{"change": "pets.csv"}, {"tell": "the total"}]}
    wrong = wanted | steps(step("c", "change_table", path="old.csv", request="Add these to pets.csv"))
    right = wanted | steps(CHANGE)
    planned = await second_try(tmp_path, "Take the earlier ones over", wrong, right, TWO, which_file="pets.csv")
    assert not planned.warnings


@pytest.mark.parametrize("planned", [["old.csv"], ["old.csv", "pets.csv"]])
async def test_the_table_that_a_change_comes_from_stays_as_it_is(tmp_path, planned):
    edits = (step(path[0], "change_table", path=path, request="{{goal}}") for path in planned)
    wrong = {"wanted": [{"change": path} for path in planned]} | steps(*edits)
    right = {"wanted": [{"change": "pets.csv"}]} | steps(CHANGE)
    await second_try(tmp_path, "Correct pets.csv from old.csv", wrong, right, TWO, which_file="pets.csv")


async def test_a_folder_that_could_not_be_filled_file_by_file_is_left_to_one_tool(tmp_path):
    moves = (step(name, "move_file", path=f"{name}.txt", to="dogs/") for name in "xy")
    right = {"wanted": [{"change": "dogs/"}]} | steps(step("t", "tidy_files", request="{{goal}}"))
    await second_try(tmp_path, "File the dogs away", {"wanted": [{"make": "dogs/"}]} | steps(*moves), right)


@pytest.mark.parametrize(("about", "tool"), [("rows", "change_table"), ("files", "tidy_files")])
async def test_files_are_tidied_only_if_the_goal_is_not_about_the_rows_of_a_listed_table(tmp_path, about, tool):
    wanted = {"wanted": [{"change": "pets.csv"}]}
    tidy = wanted | steps(step("t", "tidy_files", request="{{goal}}"))
    planned = await next_turn(
        job_of(tmp_path, "Rex moved", replies := Replies(tidy, about, wanted | steps(CHANGE)), FILES)
    )
    assert (planned.plan.steps[0].tool, planned.warnings) == (tool, [])
    assert about == "files" or violation(tidy, replies.calls[2].json_schema)


async def test_a_template_makes_no_table(tmp_path):
    wanted = {"wanted": [{"make": "top.csv"}]}
    merge = step("m", "mail_merge", template="letter.txt", table="pets.csv", path="top.csv", request="{{goal}}")
    await second_try(tmp_path, "List them", wanted | steps(merge), wanted | steps(QUERY, SAVE), FILES | LETTER)


async def test_a_figure_that_is_guessed_after_a_table_was_saved_is_queried_from_that_table(tmp_path):
    wanted = [Deliverable(kind="make", what="top.csv"), Deliverable(kind="tell", what="mean weight")]
    done = after((QUERY, "Rex,30\nTom,4"), (SAVE, "Saved")) | {"wanted": wanted, "changed": {"s": ["top.csv"]}}
    replies = Replies({"language": "English", "answer": "They weigh 23.5 on average."})
    planned = await next_turn(job_of(tmp_path, "Go", replies, FILES | {"top.csv": "name,kg\nRex,30\n"}, **done))
    assert actions(planned) == [step("query_table", "query_table", path="top.csv", question="mean weight")]
    assert len(replies.calls) == 1 and "Also tell: mean weight" in replies.questions[0] and not planned.final


async def test_a_new_file_is_spelled_as_the_goal_spells_it(tmp_path):
    wrong, right = (
        {"wanted": [{"make": path}]} | steps(QUERY, step("s", "save_table", path=path, table="{{q}}"))
        for path in ("weight.csv", "weights.csv")
    )
    planned = await next_turn(job_of(tmp_path, "Save it as weights.csv.", replies := Replies(wrong, right), FILES))
    assert (actions(planned), planned.warnings) == (right["steps"], [])
    assert violation(wrong, replies.calls[1].json_schema) and not violation(right, replies.calls[1].json_schema)


async def test_of_several_listed_tables_the_one_that_the_goal_speaks_of_is_changed(tmp_path):
    other = step("o", "change_table", path="old.csv", request="{{goal}}")
    wrong = {"wanted": [{"change": "old.csv"}, {"change": "pets.csv"}]} | steps(other)
    await second_try(tmp_path, "Sort the pets sheet", wrong, {"wanted": [{"change": "pets.csv"}]} | steps(CHANGE), TWO)


async def test_a_table_that_the_goal_speaks_of_is_changed_and_not_made_anew(tmp_path):
    anew = {"wanted": [{"make": "pets.csv"}]} | steps(QUERY, step("w", "write_file", path="pets.csv", text="{{q}}"))
    await second_try(tmp_path, "A total under the pets", anew, {"wanted": [{"change": "pets.csv"}]} | steps(CHANGE))


async def test_an_answer_in_words_is_not_saved_as_a_table(tmp_path):
    wrong, right = (
        {"wanted": [{"make": "top.csv"}]} | steps(first, SAVE)
        for first in (step("q", "query_texts", question="Who walks?"), QUERY)
    )
    await second_try(tmp_path, "A list of the walkers", wrong, right)


@pytest.mark.parametrize(
    "first",
    [step("q", "ask", prompt="Write the totals"), step("q", "extract_table", path="bills/*.txt", columns=["total"])],
)
async def test_a_table_from_no_real_file_is_extracted_from_the_documents(tmp_path, first):
    wrong = {"wanted": [{"make": "top.csv"}]} | steps(first, SAVE)
    assert not (await second_try(tmp_path, "The totals, as a sheet", wrong, extracting("total"), BILLS)).warnings


async def test_the_rows_of_several_tables_are_saved_and_not_their_names(tmp_path):
    wanted, save = {"wanted": [{"make": "top.csv"}]}, step("b", "save_table", path="top.csv", table="{{a}}")
    firsts = (step("a", "list_files", path="*.csv"), step("a", "query_table", path=["*.csv"], question="All rows"))
    await second_try(tmp_path, "Put them together", *(wanted | steps(first, save) for first in firsts), TWO)


async def test_a_report_on_its_own_result_is_held_to_that_of_the_query(tmp_path):
    own = REPORT | {"args": REPORT["args"] | {"results": ["{{q}}", "{{w}}"]}}
    await second_try(tmp_path, "A page", *({"wanted": [{"make": "pets.pdf"}]} | steps(QUERY, w) for w in (own, REPORT)))


def extracting(*columns):
    save = step("b", "save_table", path="top.csv", table="{{a}}")
    return {"wanted": [{"make": "top.csv"}]} | steps(step("a", "extract_table", path="./", columns=[*columns]), save)


async def test_a_table_that_is_strung_together_from_documents_is_extracted_from_them(tmp_path):
    reading = (step(name, "read_file", path=f"{name}.txt") for name in "ab")
    wrong = {"wanted": [{"make": "top.csv"}]} | steps(
        *reading, step("w", "write_file", path="top.csv", text="{{a}} {{b}}")
    )
    await second_try(tmp_path, "The totals, as a sheet", wrong, extracting("total"), BILLS)


@pytest.mark.parametrize(("named", "is_lacking"), [("shop; total", True), ("town; total", False), ("total", False)])
async def test_a_column_that_the_goal_names_is_not_left_out(tmp_path, named, is_lacking):
    replies = Replies(extracting("total"), columns=named)
    planned = await next_turn(job_of(tmp_path, "A sheet with each shop and total", replies, BILLS))
    assert planned.warnings == ['The table has no column for "shop".'] * is_lacking
    assert ('["shop", "total"]' in json.dumps(replies.calls[-1].json_schema)) == is_lacking


MAILS = {"in/a.txt": "It came broken.", "in/b.txt": "Thank you!"}
LIST = {"wanted": [{"make": "list.csv"}]}
SAVED = step("b", "save_table", path="list.csv", table="{{a}}")


@pytest.mark.parametrize(
    ("first", "criterion"),
    [
        (step("a", "grep", pattern="gripe", path="in/"), "whether it is a gripe"),
        (step("a", "extract_table", path="in/", columns=["gripe", "praise"]), "whether it is gripe / praise"),
    ],
)
async def test_texts_that_are_wanted_for_their_meaning_are_each_judged(tmp_path, first, criterion):
    right = LIST | steps(step("a", "label_rows", path="in/", question="{{goal}}"), SAVED)
    goal = "gripe or praise, in list.csv"
    planned = await second_try(tmp_path, goal, LIST | steps(first, SAVED), right, MAILS, criterion=criterion)
    assert not planned.warnings


@pytest.mark.parametrize(
    ("first", "criterion"),
    [
        (step("a", "grep", pattern="gripe", path="in/"), "whether it contains gripe"),
        (step("a", "extract_table", path="in/", columns=["sender", "date"]), "whether it is a gripe"),
    ],
)
async def test_a_search_for_words_and_an_extraction_of_named_columns_stand(tmp_path, first, criterion):
    replies = Replies(LIST | steps(first, SAVED), criterion=criterion)
    planned = await next_turn(job_of(tmp_path, "sender and date of each gripe, in list.csv", replies, MAILS))
    assert (planned.plan.steps[0].tool, planned.warnings) == (first["tool"], [])


async def test_a_table_is_searched_by_a_query_so_that_its_rows_can_be_saved(tmp_path):
    wrong = LIST | steps(step("a", "grep", pattern="dog", path="pets.csv"), SAVED)
    right = LIST | steps(step("a", "query_table", path="pets.csv", question="Rows with dog"), SAVED)
    await second_try(tmp_path, "rows with dog, in list.csv", wrong, right)


async def test_a_question_on_what_the_texts_say_is_not_taken_for_a_judgement_of_each(tmp_path):
    grep = TELL | steps(step("a", "grep", pattern="dogs"))
    replies = Replies(
        grep, "answer", TELL | steps(step("a", "query_texts", question="{{goal}}")), criterion="whether it is so"
    )
    planned = await next_turn(job_of(tmp_path, "May dogs come?", replies, MAILS))
    assert planned.plan.steps[0].tool == "query_texts" and "label_rows" not in str(replies.questions)


async def test_one_table_is_divided_by_its_rows_and_not_moved(tmp_path):
    wanted = {"wanted": [{"make": "dogs.csv"}, {"make": "cats.csv"}]}
    wrong = wanted | steps(step("t", "tidy_files", request="{{goal}}"))
    await second_try(tmp_path, "dogs and cats apart", wrong, {"wanted": [{"change": "pets.csv"}]} | steps(CHANGE))
