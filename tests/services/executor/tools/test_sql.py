import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.tables.sql import open_tables, render, sql
from tests.support.documents import workbook
from tests.support.steps import call, make_step

FILES = {
    "sales/jan.csv": "region;revenue\nNorth;0,1\nSouth, far;5\nTotal;5,1\n",
    "sales/feb.xlsx": workbook(Sales=[["region", "revenue"], ["North", 0.2]]),
    "sales/~$feb.xlsx": b"\0lock",
    "sales/README.md": "Monthly exports",
    "people [1].csv": "region,head\nNorth,Ann\n",
}


async def test_a_glob_is_one_table_with_its_sources_and_notes(tmp_path):
    step = make_step(tmp_path, FILES)
    query = "SELECT region, sum(revenue) AS total FROM t WHERE revenue < {{cap}} GROUP BY 1 ORDER BY 1"
    assert (
        await call(sql, step, {"cap": "10"}, path="sales/*", query=query) == b'region,total\nNorth,0.3\n"South, far",5'
    )
    assert [source.path for source in step.sources] == ["sales/feb.xlsx", "sales/jan.csv"]
    assert (step.warnings, step.evidence[0].notes) == ([], ["sales/jan.csv: skipped line 4 ('Total, 5,1') as a total."])


async def test_open_tables_answer_after_a_failed_query(tmp_path):
    step = make_step(tmp_path, FILES, max_result_bytes=10_000)
    paths = {"sales": "sales/jan.csv", "people": "people [1].csv"}
    async with open_tables(step, paths, for_questions=True) as database:
        assert database.tables["sales"].columns[0].values == ["North", "South, far"]
        for query, code in [("SELECT nope FROM sales", "sql_error"), ("FROM range(9999999999)", "limit_exceeded")]:
            with pytest.raises(PlanloopError) as raised:
                await database.query(query)
            assert raised.value.code == code
        assert render(await database.query("SELECT head FROM sales JOIN people USING (region)")) == "Ann"


async def test_a_sheet_may_have_the_name_of_its_file_or_of_another(tmp_path):
    book = workbook(Prices=[["item", "old"], ["tea", 1]], Stock=[["item", "held"], ["tea", 4]])
    step = make_step(tmp_path, {"stock.xlsx": book, "prices.csv": "item,price\ntea,3\n"})
    query = "SELECT held * price FROM stock JOIN prices USING (item)"
    assert await call(sql, step, path=["stock.xlsx", "prices.csv"], query=query) == b"12"


async def test_a_missing_file_suggests_the_nearest(tmp_path):
    with pytest.raises(PlanloopError, match=r"did you mean sales/jan\.csv"):
        await call(sql, make_step(tmp_path, FILES), path="sales/jann.csv", query="SELECT 1")


async def test_a_query_that_needs_too_much_memory_names_the_setting(tmp_path):
    step = make_step(tmp_path, FILES, sandbox_memory_mib=300)
    with pytest.raises(PlanloopError, match="sandbox_memory_mib"):
        await call(sql, step, path="sales/jan.csv", query="SELECT len(list(range)) FROM range(500000000)")
