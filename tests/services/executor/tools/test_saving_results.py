from planloop_executor.tools.files.basic import write_file
from planloop_executor.tools.tables.save_table import save_table
from tests.support.saving import queried
from tests.support.steps import call, make_step


async def test_a_result_that_is_written_onto_its_own_file_changes_it_in_place(tmp_path):
    text = "Account 1234\r\n\r\nname;paid\r\nAda;1,50\r\nBen;2,00\r\n"
    step = make_step(tmp_path, {"a.csv": text})

    async def table_behind(_):
        return queried("a.csv", text, "FROM t WHERE paid < 2")

    step.table_behind = table_behind
    await call(write_file, step, path="a.csv", text="name,paid\nAda,1.5")
    assert (await step.files.read("a.csv")).decode() == text.replace("Ben;2,00\r\n", "")


async def test_a_saved_table_goes_on_to_a_step_that_refers_to_the_saving(tmp_path):
    step = make_step(tmp_path, {})
    await call(save_table, step, path="out.csv", table="month,total\n2025-01,7\n")
    assert (step.table.columns, step.table.shown) == (["month", "total"], [["2025-01", "7"]])
