from planloop_executor.tools.files.basic import write_file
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
