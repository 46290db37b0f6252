"""What a small model's next try is held to, once a reply was refused or doubted."""

import pytest

from planloop_contracts.content import Content
from planloop_contracts.schemas import violation
from planloop_executor.backends.remote.schemas import portable
from planloop_planner.loop import next_turn
from tests.support.pet_folder import ASK, FILES, LETTER, QUERY, READ, SAVE, actions, own_tool
from tests.support.planning import after, job_of, step, steps
from tests.support.replies import Replies


async def test_fewer_calls_than_things_wanted_are_asked_for_again_with_room_for_all(tmp_path):
    wanted = {"wanted": [{"tell": "parcel 7"}, {"tell": "parcel 8"}]}
    calls = [step("a", "track_parcel", number=7), step("b", "track_parcel", number=8)]
    replies = Replies(wanted | steps(calls[0]), wanted | steps(*calls))
    planned = await next_turn(job_of(tmp_path, "Track 7 and 8", replies, own_tools=[own_tool("track", "parcel")]))
    assert (actions(planned), planned.warnings) == (calls, [])
    assert violation(wanted | steps(calls[0]), replies.calls[1].json_schema)


async def test_a_small_model_must_try_a_users_tool_whose_name_fits_the_goal_and_the_person_is_told(tmp_path):
    tools, claim, track = [own_tool("track", "parcel")], {"cannot": "No tool."}, step("t", "track_parcel", number=7)
    replies = Replies(claim, steps(track))
    planned = await next_turn(job_of(tmp_path, "Where is parcel 7?", replies, own_tools=tools))
    assert actions(planned) == [track] and "first found no tool" in planned.warnings[0]
    assert [bool(violation(claim, call.json_schema)) for call in replies.calls] == [False, True]
    answered = await next_turn(job_of(tmp_path, "Walk the dog", replies := Replies(claim), own_tools=tools))
    assert (answered.outcome, len(replies.calls)) == ("not_done", 1)


async def test_a_step_that_answers_the_goal_past_the_result_of_a_users_tool_is_doubted(tmp_path):
    track = step("t", "track_parcel", number=7)
    replies = Replies(steps(track, ASK), steps(track))
    planned = await next_turn(job_of(tmp_path, "Track 7", replies, own_tools=[own_tool("track", "parcel")]))
    assert actions(planned) == [track] and "does not see {{t}}" in replies.questions[1]


async def test_after_a_query_on_a_text_the_next_try_must_begin_with_a_tool_for_texts(tmp_path):
    wanted, on_texts = {"wanted": [{"tell": "what broke"}]}, step("q", "query_texts", question="{{goal}}")
    on_tables = wanted | steps(step("q", "query_table", path=["complaint.txt"], question="{{goal}}"))
    replies = Replies(on_tables, wanted | steps(on_texts))
    assert (await next_turn(job_of(tmp_path, "What broke?", replies, FILES))).plan.steps[0].tool == "query_texts"
    assert [bool(violation(on_tables, call.json_schema)) for call in replies.calls] == [False, True]


async def test_a_small_model_that_edits_a_table_as_text_is_sent_to_the_tool_for_tables(tmp_path):
    wanted, change = (
        {"wanted": [{"change": "pets.csv"}]},
        step("c", "change_table", path="pets.csv", request="{{goal}}"),
    )
    as_text = wanted | steps(step("e", "edit_file", path="pets.csv", old="Rex", new="Max"))
    replies = Replies(as_text, wanted | steps(change))
    assert (await next_turn(job_of(tmp_path, "Rename Tom to Max", replies, FILES))).plan.steps[0].tool == "change_table"
    assert [bool(violation(as_text, call.json_schema)) for call in replies.calls] == [False, True]


async def test_after_a_refused_plan_on_the_files_the_next_must_open_some_too(tmp_path):
    replies = Replies(steps(step("q", "query_table", path=["pet.csv"], question="heaviest pet")), steps(QUERY))
    assert actions(await next_turn(job_of(tmp_path, "Which pet is heaviest?", replies, FILES))) == [QUERY]
    from_its_head = {"wanted": [{"tell": "the pet"}]} | steps(ASK)
    assert [bool(violation(from_its_head, call.json_schema)) for call in replies.calls] == [False, True]


async def test_a_file_that_the_goal_names_stays_wanted_when_a_further_try_drops_it(tmp_path):
    replies = Replies(
        {"wanted": [{"make": "top.txt"}]} | steps(QUERY), {"wanted": [{"tell": "it"}]} | steps(QUERY, READ)
    )
    planned = await next_turn(job_of(tmp_path, "Put the heaviest pet in top.txt", replies, FILES))
    assert [(each.kind, each.what) for each in planned.wanted] == [("tell", "it"), ("make", "top.txt")]


async def test_a_tool_that_cannot_save_the_result_before_it_is_left_out_of_the_next_try(tmp_path):
    wanted, save = {"wanted": [{"make": "top.md"}]}, step("s", "save_table", path="top.md", table="{{q}}")
    tidying = wanted | steps(QUERY, step("t", "tidy_files", request="{{goal}}"))
    replies = Replies(tidying, wanted | steps(QUERY, save))
    assert actions(await next_turn(job_of(tmp_path, "Put the heaviest pet in top.md", replies, FILES))) == [QUERY, save]
    assert [bool(violation(tidying, call.json_schema)) for call in replies.calls] == [False, True]


async def test_a_small_model_may_not_give_up_on_a_file_that_it_has_not_opened(tmp_path):
    replies = Replies(claim := {"cannot": "There is no cat in pets.csv."}, steps(QUERY))
    assert actions(await next_turn(job_of(tmp_path, "Mean weight of cats", replies, FILES))) == [QUERY]
    assert [bool(violation(claim, call.json_schema)) for call in replies.calls] == [False, True]


@pytest.mark.parametrize(
    ("goal", "reason", "parts", "must_try"),
    [
        ("How heavy are the cats?", "Nothing says that.", "weigh the cats: tell", True),
        ("Delete the *.bak files", "There are no *.bak files.", "delete them: edit", True),
        ("Ring the vet", "I have no phone.", "ring the vet: outside", False),
        ("Add up fees.csv", "There is no fees.csv.", "add up: tell", False),
    ],
)
async def test_giving_up_stands_only_where_the_files_could_not_help(tmp_path, goal, reason, parts, must_try):
    replies = Replies({"cannot": reason}, steps(QUERY, SAVE), parts=parts)
    ended = await next_turn(job_of(tmp_path, goal, replies, FILES))
    assert actions(ended) == [QUERY, SAVE] if must_try else (ended.outcome, ended.answer) == ("not_done", reason)


ASKS = {"wanted": [{"tell": "the pet"}]} | steps(step("q", "query_table", path="pets.csv", question="{{goal}}"))


@pytest.mark.parametrize(("second_opinion", "tool"), [("change", "change_table"), ("reply", "query_table")])
async def test_a_question_is_made_into_a_change_only_on_a_second_opinion(tmp_path, second_opinion, tool):
    change = {"wanted": [{"change": "pets.csv"}]} | steps(
        step("c", "change_table", path="pets.csv", request="{{goal}}")
    )
    replies = Replies(ASKS, change, parts="drop Rex: edit", change_or_reply=second_opinion)
    planned = await next_turn(job_of(tmp_path, "Rex has gone", replies, FILES))
    assert (planned.plan.steps[0].tool, bool(planned.warnings)) == (tool, second_opinion == "change")
    assert second_opinion == "reply" or violation(ASKS, replies.calls[1].json_schema)


async def test_a_new_file_that_the_plan_overlooks_has_it_asked_for_again(tmp_path):
    saves = {"wanted": [{"make": "top.csv"}]} | steps(QUERY, SAVE)
    replies = Replies(ASKS, saves, parts="find the pet: tell; make a list: save")
    planned = await next_turn(job_of(tmp_path, "Heaviest pet, in a list", replies, FILES))
    assert (actions(planned), planned.warnings) == ([QUERY, SAVE], [])
    assert "make a list (make a file)" in replies.questions[1] and violation(ASKS, replies.calls[1].json_schema)


@pytest.mark.parametrize(("parts", "is_changed"), [("add a row: edit", True), ("make a list: save", False)])
async def test_a_copy_is_not_saved_where_a_change_to_a_named_table_is_asked_for(tmp_path, parts, is_changed):
    copy = {"wanted": [{"make": "top.csv"}]} | steps(QUERY, SAVE)
    change = {"wanted": [{"change": "pets.csv"}]} | steps(
        step("c", "change_table", path="pets.csv", request="{{goal}}")
    )
    replies = Replies(copy, change, parts=parts)
    planned = await next_turn(job_of(tmp_path, "Put the total under the pets", replies, FILES))
    assert (planned.plan.steps[-1].tool == "change_table", bool(planned.warnings)) == (is_changed, is_changed)
    assert bool(violation(copy, replies.calls[-1].json_schema)) == is_changed


async def test_a_small_model_hands_a_goal_with_one_part_on_word_for_word(tmp_path):
    await next_turn(job_of(tmp_path, "Which pet is heaviest?", replies := Replies(steps(QUERY)), FILES))
    schema, whole = replies.calls[0].json_schema, step("q", "query_table", path="pets.csv", question="{{goal}}")
    one, two = {"wanted": [{"tell": "the pet"}]}, {"wanted": [{"tell": "the pet"}, {"make": "pet.txt"}]}
    assert violation(one | steps(QUERY), schema) and violation(one | steps(whole, QUERY), schema)
    assert not (violation(one | steps(whole), schema) or violation(two | steps(QUERY, SAVE), schema))


async def test_a_small_model_cannot_stop_before_it_has_saved_what_it_listed(tmp_path):
    wanted = {"wanted": [{"tell": "the pet"}, {"make": "top.csv"}, {"make": "top.png"}]}
    planned = await next_turn(job_of(tmp_path, "Go", replies := Replies(wanted | steps(QUERY, SAVE)), FILES))
    assert actions(planned) == [QUERY, SAVE] and violation(wanted | steps(QUERY, READ), replies.calls[0].json_schema)

    chart = step("c", "draw_chart", path="top.png", table="{{q}}")
    done = after((QUERY, "Rex"), (SAVE, "Saved")) | {"wanted": planned.wanted, "changed": {"s": ["top.csv"]}}
    planned = await next_turn(job_of(tmp_path, "Go", replies := Replies(steps(chart)), FILES, **done))
    schema = replies.calls[0].json_schema
    assert actions(planned) == [chart] and not violation(steps(chart), schema)
    assert violation(steps(SAVE), schema) and violation({"answer": "Rex"}, schema)


async def test_a_folder_that_the_goal_names_is_not_passed_over_for_another_file(tmp_path):
    wrong, right = (step("e", "extract_table", path=path, columns=["sum"]) for path in ("names.txt", "in/"))
    replies, files = Replies(steps(wrong), steps(right)), FILES | {"in/bill.txt": "Sum 4"}
    planned = await next_turn(job_of(tmp_path, "The sum of each bill in in/", replies, files))
    assert (actions(planned), planned.warnings) == ([right], []) and "the goal names in/" in replies.questions[1]
    wanted, schema = {"wanted": [{"tell": "the sums"}]}, replies.calls[1].json_schema
    assert violation(wanted | steps(wrong), schema) and not violation(wanted | steps(right), schema)


async def test_a_calculation_that_gets_none_of_the_data_is_doubted(tmp_path):
    written = steps(QUERY, SAVE, step("c", "compute", question="Add up the weights"))
    planned = await next_turn(job_of(tmp_path, "Go", replies := Replies(written), FILES))
    assert "sees no data unless its arguments hold {{q}}" in replies.questions[1] and "made up" in planned.warnings[0]


async def test_a_result_that_is_saved_over_its_own_table_is_doubted(tmp_path):
    over = steps(QUERY, step("s", "save_table", path="pets.csv", table="{{q}}"))
    change = step("c", "change_table", path="pets.csv", request="Add the total")
    planned = await next_turn(job_of(tmp_path, "Add the total", replies := Replies(over, steps(change)), FILES))
    assert actions(planned) == [change] and "use only change_table" in replies.questions[1]


async def test_editing_the_source_where_only_a_new_file_is_wanted_is_doubted(tmp_path):
    written = {"wanted": [{"make": "dogs.csv"}]} | steps(step("c", "change_table", path="pets.csv", request="Dogs"))
    planned = await next_turn(job_of(tmp_path, "Go", replies := Replies(written), FILES))
    assert "pets.csv is to stay" in replies.questions[1] and "may change pets.csv" in planned.warnings[0]


async def test_a_plan_with_no_step_for_a_wanted_file_is_asked_for_again_with_one_more(tmp_path):
    wanted, save = {"wanted": [{"make": "top.csv"}]}, step("s", "save_table", path="top.csv", table="{{q}}")
    replies = Replies(wanted | steps(QUERY), wanted | steps(QUERY, save))
    assert actions(await next_turn(job_of(tmp_path, "Go", replies, FILES))) == [QUERY, save]
    assert violation(wanted | steps(QUERY), replies.calls[1].json_schema)


async def test_a_table_that_a_model_writes_with_no_file_read_is_doubted(tmp_path):
    written = steps(ASK, step("w", "write_file", path="totals.csv", text="{{a}}"))
    planned = await next_turn(job_of(tmp_path, "List the totals", replies := Replies(written), FILES))
    assert "would be made up" in replies.questions[1] and "none of your files" in planned.warnings[0]


async def test_a_sound_first_step_and_the_list_stay_through_every_further_try(tmp_path):
    wanted = {"wanted": [{"make": "top.csv"}, {"tell": "its kind"}]}
    circular, right = steps(QUERY, step("s", "save_table", path="top.csv", table="{{s}}")), steps(QUERY, SAVE)
    replies = Replies(wanted | circular, wanted | circular, wanted | right)
    assert actions(await next_turn(job_of(tmp_path, "Save the heaviest, and tell its kind", replies, FILES)))[1] == SAVE
    assert "step s uses its own result" in replies.questions[1]
    other = step("q", "query_table", path=["pets.csv"], question="all pets")
    for call in replies.calls[1:]:
        assert violation(wanted | right, call.json_schema) is None
        for reply in (wanted | steps(other, SAVE), {"wanted": [{"make": "top.csv"}]} | right, {"cannot": "No."}):
            assert violation(reply, call.json_schema)


async def test_letters_that_pass_over_the_folders_template_are_asked_for_again_with_it(tmp_path):
    wanted = {"wanted": [{"make": "letters/"}]}
    own = [step("t", "ask", prompt="Write letters: {{q}}"), step("w", "write_file", path="letters/a.txt", text="{{t}}")]
    merge = step("m", "mail_merge", template="letter.txt", table="pets.csv", path="letters/", request="{{goal}}")
    filled = wanted | steps(merge)
    replies = Replies(wanted | steps(QUERY, *own), filled)
    planned = await next_turn(job_of(tmp_path, "A letter to each owner", replies, FILES | LETTER))
    assert ([each.tool for each in planned.plan.steps], planned.warnings) == (["mail_merge"], [])
    schema = replies.calls[1].json_schema
    assert violation(filled, schema) is None and violation(wanted | steps(QUERY, *own), schema)


async def test_a_lone_step_for_several_things_to_tell_gets_the_whole_goal(tmp_path):
    wanted = {"wanted": [{"tell": "the pet"}, {"tell": "its kind"}]}
    whole = wanted | steps(step("q", "query_table", path="pets.csv", question="{{goal}}"))
    await next_turn(job_of(tmp_path, "Which pet is heaviest, and what is it?", replies := Replies(whole), FILES))
    # A server is held to just as much as the built-in backend.
    for schema in (replies.calls[0].json_schema, portable(replies.calls[0].json_schema)):
        assert violation(whole, schema) is None and violation(wanted | steps(QUERY, ASK), schema) is None
        assert violation(wanted | steps(QUERY), schema)


async def test_a_result_saved_over_its_table_may_become_a_change_at_the_next_try(tmp_path):
    over = {"wanted": [{"make": "pets.csv"}]} | steps(QUERY, step("s", "save_table", path="pets.csv", table="{{q}}"))
    change = {"wanted": [{"change": "pets.csv"}]} | steps(
        step("c", "change_table", path="pets.csv", request="{{goal}}")
    )
    await next_turn(job_of(tmp_path, "Keep just the heaviest", replies := Replies(over, change), FILES))
    assert violation(change, replies.calls[1].json_schema) is None


async def test_a_query_on_merged_documents_is_held_to_their_rows(tmp_path):
    wanted = {"wanted": [{"make": "letters/"}, {"tell": "the weight"}]}
    merge = step("m", "mail_merge", template="letter.txt", table="pets.csv", path="letters/", request="{{goal}}")
    on_texts, on_rows = (
        wanted | steps(merge, step("q", "query_table", path=path, question="Total kg"))
        for path in ("letters/", "{{m}}")
    )
    replies = Replies(on_texts, on_rows)
    planned = await next_turn(job_of(tmp_path, "Write to each owner, and add up", replies, FILES | LETTER))
    assert (planned.plan.steps[1].args["path"], planned.warnings) == ("{{m}}", [])
    assert [bool(violation(each, replies.calls[1].json_schema)) for each in (on_texts, on_rows)] == [True, False]


async def test_code_on_a_file_that_earlier_code_changed_is_doubted(tmp_path):
    first, again = (step(name, "python", code=f"open('names.txt', 'a').write({name!r})") for name in "pq")
    fields = after((first, Content(text="", nothing=True))) | {"changed": {"p": ["names.txt"]}}
    replies = Replies(steps(again))
    planned = await next_turn(job_of(tmp_path, "Add a name", replies, FILES, **fields))
    assert "changed already" in replies.questions[-1] and "nothing was added twice" in planned.warnings[0]


async def test_a_table_is_refused_as_the_question_on_another(tmp_path):
    replies = Replies(steps(QUERY, step("b", "query_table", path=["pets.csv"], question="{{q}}")), steps(QUERY))
    assert actions(await next_turn(job_of(tmp_path, "The heaviest pet?", replies, FILES))) == [QUERY]
    assert "{{q}} is a table, and no question" in replies.questions[1]
