"""Tables keep their types from step to step, and are saved in place, on a real stack."""

import datetime
import json

import openpyxl

from tests.support.running import goal_with, step

PARTS = "part;day;price\r\n12E3;31.01.2024;-1,50\r\n45E1;01.02.2024;2,00\r\n45E1;01.02.2024;2,00\r\n"


async def test_types_pass_between_steps_and_files_change_in_place(client, tmp_path):
    (tmp_path / "parts.csv").write_bytes(PARTS.encode())
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Feb")):
        for row in (["item", "n", "twice"], ["tea", 1, "=B2*2"], ["jam", 2, "=B3*2"], ["oil", 3, "=B4*2"]):
            sheet.append(row)
    book.save(tmp_path / "stock.xlsx")
    goal = goal_with(
        step("clean", "clean_list", path="parts.csv", actions=["dedupe"]),
        step("again", "echo", text="{{clean}}"),
        step("back", "save_table", path="parts.csv", table="{{again}}"),
        step("sheet", "save_table", path="parts.xlsx", table="{{again}}"),
        step("sum", "sql", path="parts.csv", query="SELECT sum(price) AS total FROM t"),
        step("cell", "save_table", path="sum.json", table="{{sum}}", keyed=True),
        step("less", "sql", path="stock.xlsx", query="SELECT * FROM Feb WHERE item <> 'tea'"),
        step("edit", "save_table", path="stock.xlsx", table="{{less}}"),
    )
    task = await client.wait((await client.submit(goal, workspace=tmp_path)).id)
    assert task.status == "completed", task.error
    await client.pull(task.id)

    assert (tmp_path / "parts.csv").read_bytes() == PARTS.removesuffix("45E1;01.02.2024;2,00\r\n").encode()
    rows = list(openpyxl.load_workbook(tmp_path / "parts.xlsx").active.values)
    assert rows[1] == ("12E3", datetime.datetime(2024, 1, 31), -1.5)
    assert json.loads((tmp_path / "sum.json").read_text()) == {"total": 2.5}
    first, second = (list(sheet.values)[1:] for sheet in openpyxl.load_workbook(tmp_path / "stock.xlsx"))
    assert (len(first), second) == (3, [("jam", 2, "=B2*2"), ("oil", 3, "=B3*2")])
