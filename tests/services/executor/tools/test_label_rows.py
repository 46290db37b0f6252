import json

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.documents.extract import extract_table
from planloop_executor.tools.documents.label_rows import label_rows
from planloop_executor.tools.tables.draw_chart import draw_chart
from planloop_executor.tools.tables.save_table import save_table
from planloop_runtime.inference.client import Model, Reply
from planloop_runtime.inference.profiles import LARGE, SMALL
from planloop_workspace.editing.model import TypedTable
from tests.support.replies import Replies
from tests.support.steps import call, make_step

MOOD = {"question": "Is it liked?", "labels": ["yes", "no", "unclear"]}


class Judge:
    """Says yes to the items that hold "good". It garbles a reply on "odd", and fails outright on `fails_at`."""

    def __init__(self, fails_at=None, profile=SMALL):
        self.judged, self._fails_at = [], fails_at
        self.model = Model(self._send, profile=profile)

    async def _send(self, generation, *_):
        lines = generation.messages[-1].content.splitlines()
        items = [line for line in lines if not line.startswith(("Question: ", "Labels: "))]
        if self._fails_at and self._fails_at in str(items):
            raise PlanloopError("no_model", "it has gone")
        self.judged += items
        labels = {str(number): "yes" if "good" in item else "no" for number, item in enumerate(items, 1)}
        said = f"{labels['1'].title()}." if items[0].startswith("Item:") else json.dumps(labels)
        return Reply("?" if "odd" in str(items) else said)


def with_table(step, table):
    async def table_behind(_):
        return table

    step.table_behind = table_behind
    return step


async def test_rows_are_counted_and_the_column_is_saved_into_their_file(tmp_path):
    before = "id;price;text\r\n007;1,50;good  tea \r\n008;2,00;cold\r\n009;3,25;good\r\n"
    step = make_step(tmp_path, {"r.csv": before}, Judge().model)
    counts = (await call(label_rows, step, path="r.csv", column="liked", **MOOD)).decode()
    assert counts.split() == ["liked,count,percent", "yes,2,67", "no,1,33", "unclear,0,0"] and not step.warnings
    await call(save_table, with_table(step, step.table), path="r.csv", table=counts)
    after = b"id;price;text;liked\r\n007;1,50;good  tea ;yes\r\n008;2,00;cold;no\r\n009;3,25;good;yes\r\n"
    assert await step.files.read("r.csv") == after
    await call(draw_chart, step, path="c.svg", table=counts)
    assert b"count by liked" in await step.files.read("c.svg")


async def test_a_step_that_was_cut_short_goes_on_where_it_stopped(tmp_path):
    files = {f"{number:02}.txt": f"good thing {number}" for number in range(20)}
    with pytest.raises(PlanloopError, match="it has gone"):
        await call(label_rows, make_step(tmp_path, files, Judge("thing 17").model), path=".", **MOOD)
    step = make_step(tmp_path, files, (judge := Judge()).model)
    assert b"yes,20" in await call(label_rows, step, path=".", **MOOD)
    assert len(judge.judged) == 3 and step.table.rows[0] == ["00.txt", "yes"]


@pytest.mark.parametrize("profile", [SMALL, LARGE], ids=lambda profile: profile.name)
async def test_one_item_that_the_model_cannot_judge_is_named_and_stops_no_other(tmp_path, profile):
    table = TypedTable(columns=["label"], kinds=["text"], rows=[["good"], ["odd"], ["bad"], [""]])
    step = with_table(make_step(tmp_path, model=Judge(profile=profile).model), table)
    assert b"(none),2" in await call(label_rows, step, path="rows", keep=["yes"], **MOOD)
    assert (step.table.columns, step.table.rows) == (["label", "label 2"], [["good", "yes"]])
    assert len(step.warnings) == 1 and "row 2;" in step.warnings[0]


async def test_labels_are_proposed_from_all_over_the_items(tmp_path):
    files = {f"{number:03}.txt": f"review {number} " + "word " * 20 for number in range(96)}
    model = Replies({"labels": ["Price", "price ", "taste"]}, "taste")
    step = make_step(tmp_path, files, model.model)
    assert (await call(label_rows, step, path=".", question="Summarise")).split() == [
        b"label,count,percent",
        b"taste,96,100",
    ]
    assert "review 9" in model.questions[0].splitlines()[-2]
    assert model.questions[1].splitlines()[1] == "Labels: Price, taste, other" and "Summarise" not in model.questions[1]


async def test_fields_are_extracted_from_each_row_of_a_table(tmp_path):
    table = TypedTable(columns=["id", "note"], kinds=["text", "text"], rows=[["a", "Took two boxes"]])
    step = with_table(make_step(tmp_path, model=Replies({"boxes": "two"}).model), table)
    await call(extract_table, step, path="rows", columns=["id", "boxes"], types={"boxes": "number"})
    assert step.table.rows == [["a", "Took two boxes", "2"]] and step.evidence[1].place == "row 1"


async def test_comments_that_repeat_leave_room_for_as_many_labels(tmp_path):
    files = {"r.csv": "id,comment\n" + "".join(f"{number},it came late again\n" for number in range(12))}
    model = Replies({"labels": ["delivery", "price", "quality", "praise"]}, "delivery")
    assert b"delivery,12" in await call(label_rows, make_step(tmp_path, files, model.model), path="r.csv", question="?")


@pytest.mark.parametrize(
    ("files", "path", "said"),
    [
        ({"r.csv": "id,text\n007,cold\n008,good tea\n"}, "r.csv", "1 of 2 rows:\nid,text\n008,good tea"),
        ({"a.md": "cold", "b.md": "good tea"}, ".", "1 of 2 files:\nb.md"),
    ],
)
async def test_a_request_for_some_of_the_items_gives_just_those(tmp_path, files, path, said):
    replies = Replies("no", "yes", criterion="whether it is praise")
    step = make_step(tmp_path, files, replies.model)
    text = await call(label_rows, step, path=path, question="keep the praise")
    assert text.decode() == f"Is it praise? Yes for these {said}" and len(step.table.rows) == 1
    assert "label" not in step.table.columns and "(no 1, yes 1)" in step.warnings[0]


async def test_where_no_item_is_picked_nothing_is_found(tmp_path):
    step = make_step(tmp_path, {"a.md": "cold", "b.md": "wet"}, Replies("no", criterion="whether it is praise").model)
    await call(label_rows, step, path=".", question="keep the praise")
    assert step.nothing and step.table is None
