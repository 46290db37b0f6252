"""Which tools and examples a turn shows."""

import json
from dataclasses import replace

import pytest

from planloop_catalog.install import install
from planloop_catalog.models import SEARCH_MODEL
from planloop_contracts.content import Content
from planloop_contracts.schemas import violation
from planloop_executor.tools.builtin import TOOLS
from planloop_planner.loop import next_turn
from planloop_runtime.inference.profiles import LARGE, SMALL
from planloop_runtime.prompts import load_prompt
from planloop_runtime.settings import Settings
from tests.support.pet_folder import ASK, FILES, LETTER, QUERY, REMARKS, actions, own_tool, ship
from tests.support.planning import after, job_of, step, steps
from tests.support.replies import Replies


async def test_a_users_tool_is_offered_with_its_own_schema(tmp_path):
    written = steps(step("n", "compute", question="2 * 3"), step("go", "ship", to={"city": "Cork"}, boxes="{{n}}"))
    replies = Replies(written, profile=replace(LARGE, aids=LARGE.aids - {"native_tools"}))
    assert actions(await next_turn(job_of(tmp_path, "Ship 6", replies, own_tools=[ship]))) == written["steps"]
    assert "ship(to: {city}, boxes: integer): Ships boxes." in replies.questions[0]
    assert violation(written, replies.calls[0].json_schema) is None
    assert violation(steps(step("go", "ship", to={}, boxes=1)), replies.calls[0].json_schema)


async def test_of_many_tools_the_fitting_ones_are_shown_and_the_model_can_ask_for_more(tmp_path):
    tools = [own_tool(v, t) for v in ("book", "renew", "track", "label") for t in ("desk", "parcel", "badge", "room")]
    replies = Replies({"tools": "renew a badge"}, steps(step("do", "renew_badge", number=7)))
    planned = await next_turn(job_of(tmp_path, "Track parcel 7", replies, own_tools=tools))
    first, second = ([each.spec.name for each in tools if each.spec.name in asked] for asked in replies.questions)
    assert "track_parcel" in first and "renew_badge" not in first and len(first) <= SMALL.ranked_tools
    assert "renew_badge" in second and planned.plan.steps[0].tool == "renew_badge"


async def test_tools_and_examples_for_tables_need_a_table(tmp_path):
    await next_turn(job_of(tmp_path, "Which pet is heaviest?", replies := Replies(steps(ASK))))
    assert all("query_table" not in message.content for message in replies.calls[0].messages)


def test_no_built_in_tool_stands_beside_the_goal_where_it_would_draw_a_small_model():
    assert [each.spec.name for each in TOOLS if each.spec.guide.listing == "ranked"] == []


async def test_every_example_is_shown_somewhere_and_fits_the_schema(tmp_path):
    found_nothing = after((QUERY, Content(text="No rows match.", nothing=True)))
    shown = set()
    for files, fields in ((FILES | LETTER | REMARKS, {}), ({}, {}), (FILES, found_nothing)):
        await next_turn(job_of(tmp_path, "Go", replies := Replies({"question": "Which?"}), files, [ship], **fields))
        call = replies.calls[0]
        shown |= {message.content.rpartition("\n\n")[2] for message in call.messages}
        for question, answer in zip(call.messages[1:-1:2], call.messages[2::2], strict=True):
            is_first_turn = not fields and "\nTool " not in question.content
            assert not is_first_turn or violation(json.loads(answer.content), call.json_schema) is None
    template = load_prompt("planloop_planner", "plan")
    assert {
        each.content for each in template.when(dict(template.occasional).keys() - {"similar"}).prefix[1::2]
    } <= shown


async def test_each_further_example_is_shown_beside_its_own_goal_and_fits_the_schema(tmp_path):
    further = [
        message.content for when, message in load_prompt("planloop_planner", "plan").occasional if when == "similar"
    ]
    prefixes = set()
    for question, answer in zip(further[::2], further[1::2], strict=True):
        await next_turn(job_of(tmp_path, question.partition("Goal: ")[2], replies := Replies({"question": "?"}), FILES))
        assert f"{question}\nReply: {answer}" in replies.questions[0]
        assert violation(json.loads(answer), replies.calls[0].json_schema) is None
        prefixes.add(str(replies.calls[0].messages[:-1]))
    assert len(prefixes) == 1


@pytest.mark.parametrize(
    ("goal", "files", "profile"),
    [
        ("Zebra crossing", FILES, SMALL),
        ("Save the total use of each flat to flats.csv", {"a.md": "| flat | use |\n|--|--|\n| 1 | 3 |\n"}, SMALL),
        ("Move the videos from before 2020 to old/", FILES, SMALL),
        ("remove the duplicates from this folder", {}, SMALL),
        ("remove the duplicates from this folder", FILES, replace(SMALL, aids=SMALL.aids - {"similar_plans"})),
    ],
)
async def test_no_further_example_is_shown_where_none_would_help(tmp_path, goal, files, profile):
    await next_turn(job_of(tmp_path, goal, replies := Replies({"question": "?"}, profile=profile), files))
    assert "Reply: " not in replies.questions[0]


@pytest.mark.parametrize(
    ("more", "offered"),
    [
        ({}, []),
        (LETTER, ["mail_merge"]),
        ({"paper.md": "As shown [1], and [Lee 2019] and [Ames 2020] agree [x]."}, []),
        (REMARKS, ["label_rows"]),
        ({"books.csv": "title\nThe Name Of The Rose\nA Room With A View\n"}, []),
        ({f"mail/{number}.txt": "Thank you." for number in range(20)}, ["label_rows"]),
    ],
)
async def test_a_template_or_many_remarks_bring_their_tool_and_its_examples(tmp_path, more, offered):
    await next_turn(job_of(tmp_path, "Go", replies := Replies({"question": "Which?"}), FILES | more))
    _, *examples, _ = (message.content for message in replies.calls[0].messages)
    for text, form in (("".join(examples), "\n{}("), ("".join(examples), '"{}"')):
        assert [name for name in ("mail_merge", "label_rows") if form.format(name) in text] == offered


@pytest.mark.parametrize("more", [{"notes.md": "A note."}, {"run.py": "print(1)"}, LETTER, REMARKS])
async def test_a_further_kind_of_file_only_adds_to_the_cached_prefix(tmp_path, more):
    prefixes = []
    for files in ({"sums.csv": "a,b\n1,2\n"}, {"sums.csv": "a,b\n1,2\n"} | more):
        await next_turn(job_of(tmp_path, "Go", replies := Replies({"question": "Which?"}), files))
        prefixes.append(replies.calls[0].messages[:-1])
    alone, beside = prefixes
    assert beside[: len(alone)] == alone and beside[len(alone)].content.startswith("More tools")


async def test_one_answer_cannot_begin_with_making_a_file(tmp_path):
    await next_turn(job_of(tmp_path, "Go", replies := Replies({"question": "Which?"}), FILES | LETTER))
    fill = steps(step("a", "fill_template", template="letter.txt", path="out.txt"))
    verdicts = [
        violation({"wanted": [{kind: "out.txt"}]} | fill, replies.calls[0].json_schema) for kind in ("tell", "make")
    ]
    assert verdicts[0] and not verdicts[1]


async def test_with_the_search_model_a_goal_in_another_language_finds_its_example(tmp_path):
    job = job_of(tmp_path, "Doppelte Dateien bitte löschen", replies := Replies({"question": "?"}), FILES)
    install((SEARCH_MODEL,), cache := Settings().cache)
    settings = job.settings.model_copy(update={"search_by_meaning": True, "cache": cache})
    await next_turn(replace(job, settings=settings))
    assert '"tool":"tidy_files"' in replies.questions[0]
