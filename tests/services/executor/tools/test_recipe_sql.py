"""What a statement reports for a recipe, and what stops it when it runs again."""

import io

import openpyxl
import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import bind, look_up
from planloop_executor.tools.tables.recipes.reading import lift_values, statements_in, usage_of
from planloop_executor.tools.tables.recipes.tools import check_table
from planloop_workspace.tables import database
from planloop_workspace.tables.binding import inlined
from planloop_workspace.tables.engine import Engine
from planloop_workspace.tables.model import Conventions
from tests.support.steps import call, make_step

SALES = "region,day,amount\n" + "North,2024-03-01,5\nSouth,2024-03-02,7\n" * 2
TOTAL = "SELECT sum(amount) FROM sales WHERE region = 'North' AND day <= '2024-03-31'"


def lifted(sql):
    found = lift_values(sql, statements_in(sql))
    return found.template, {name: (each.type, each.default) for name, each in found.values.items()}


def filled(template, **values):
    return inlined(bind(template, lambda reference: look_up(reference, {"_values": values})))


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        (TOTAL, {"region": ("text", "North"), "day_to": ("date", "2024-03-31")}),
        (
            "SELECT round(100.0 * count(*) FILTER (WHERE 5 < qty) / count(*), 2), '{{x}}' FROM t ORDER BY 1 LIMIT 1",
            {"qty_above": ("number", 5)},
        ),
        (
            "FROM t WHERE é ILIKE '%O''Hara%' AND \"Net €\" BETWEEN 1.5 AND 9 AND year(d) IN (2023, 2024) LIMIT 3",
            {"e": ("text", "O'Hara"), "net_from": ("number", 1.5), "net_to": ("number", 9)}
            | {"year": ("number", 2023), "year_2": ("number", 2024), "limit": ("number", 3)},
        ),
        (
            "/* it's */ UPDATE t SET price = price * 1.1 WHERE code = '007'; COPY t TO 'out/{code}.csv'",
            {"price_factor": ("number", 1.1), "code": ("text", "007"), "output": ("new_file", "out/{code}.csv")},
        ),
        ("SELECT some_macro(a, 'x', 2) FROM t", {}),
        ("INSERT INTO t (item, qty) VALUES ('tea', 2)", {"item": ("text", "tea"), "qty": ("number", 2)}),
    ],
)
def test_values_become_inputs_and_give_back_the_very_sql(sql, values):
    template, found = lifted(sql)
    assert found == values
    assert filled(template, **{name: value for name, (_, value) in found.items()}) == sql


@pytest.mark.parametrize("value", ["x' OR '1'='1", "'; DROP TABLE t; --", "\\'", "*/ $1 {{a}} \0", "-1", "1 OR 1=1"])
def test_no_value_changes_a_statements_shape(value):
    def shape(**values):
        template, _ = lifted("SELECT 1 FROM t WHERE a = 'x' AND b >-2 AND c LIKE '%y%' AND d > 0")
        [tree] = statements_in(filled(template, **values))
        return [node.key for node in tree.walk() if node.key not in ("paren", "neg", "literal")]

    assert shape(a=value, b_above=value, c=value, d_above=value) == shape(a="x", b_above=1, c="y", d_above=1)


def engine_on(folder, files):
    folder.mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    connection, tables = database.connect(folder), {name.split(".")[0]: {name: folder / name} for name in files}
    return Engine(connection, database.load(connection, tables, Conventions(), folder, for_questions=True))


def workbook(titles):
    book, data = openpyxl.Workbook(write_only=True), io.BytesIO()
    for sheet in map(book.create_sheet, titles):
        for row in (["region", "amount"], ["North", 5], ["South", 7]):
            sheet.append(row)
    book.save(data)
    return {"sales.xlsx": data.getvalue()}


def verdict(tmp_path, sql, before, after):
    """Why it stops, or else its warnings."""
    usage = usage_of(statements_in(sql), [])
    expects = engine_on(tmp_path / "before", before).observe(usage)
    try:
        return engine_on(tmp_path / "after", after).require(usage, expects)
    except PlanloopError as error:
        assert error.code == "data_changed"
        return error.message


@pytest.mark.parametrize(
    ("sql", "after", "said"),
    [
        (TOTAL, SALES.replace("amount", "value"), "sales has no column amount any more (it has: value)"),
        (TOTAL, SALES.replace(",5", ",five").replace(",7", ",seven"), "holds text now, and held numbers"),
        (TOTAL, SALES.replace("-01,", "-01 10:00,"), "holds dates with times now, and held dates"),
        (TOTAL, SALES.replace("North", "N"), "no row of sales has 'North' under region (it has: 'N')"),
        (TOTAL.replace("= 'North'", "<> 'North'"), SALES.replace("North", "N"), "no row of sales has 'North'"),
        (TOTAL, SALES + "North!,2024-03-05,1\n", "'North!' beside 'North'"),
        (TOTAL, "region,day,amount,amount\nNorth,2024-03-01,5,6\n", "the new column amount_2"),
        (
            "SELECT amount * 2 AS gross FROM sales WHERE gross > 10",
            "region,day,amount,gross\nNorth,2024-03-01,5,6\n",
            "the new column gross",
        ),
        ("SELECT DISTINCT * FROM sales", "region,day,amount,id\nNorth,2024-03-01,5,6\n", "it takes all columns"),
        ("FROM sales", "day,region,amount\n2024-03-01,North,5\n", "in another order"),
    ],
)
def test_a_change_that_would_alter_the_result_stops_it(tmp_path, sql, after, said):
    assert said in verdict(tmp_path, sql, {"sales.csv": SALES}, {"sales.csv": after})


@pytest.mark.parametrize(
    ("after", "warned"),
    [
        ("note,Amount,day,region\nx,1.5,2024-04-01,North\n", None),
        (SALES.replace("North", "South"), "This time no row of sales has 'North' under region."),
        (SALES + "East,2024-03-05,1\n", "values that the recipe has not met: 'East'"),
    ],
)
def test_a_harmless_change_does_not(tmp_path, after, warned):
    warnings = verdict(tmp_path, TOTAL, {"sales.csv": SALES}, {"sales.csv": after})
    assert warnings == [] if warned is None else [warned in each for each in warnings] == [True]


def test_another_spelling_is_noticed_in_a_column_of_many_values(tmp_path):
    sales = SALES + "".join(f"Shop {number},2024-03-01,1\n" for number in range(60)) * 2
    [warning] = verdict(tmp_path, TOTAL, {"sales.csv": sales}, {"sales.csv": sales + "Nor-th,2024-03-05,1\n"})
    assert "'Nor-th' beside 'North'" in warning


@pytest.mark.parametrize(
    ("table", "before", "after", "said"),
    [
        ("sales", ["Sheet1"], ["Sales", "Sheet1"], "was the only table in its file"),
        ("march", ["March", "April"], ["April", "May"], "the sheet March is gone"),
        ("march", ["March", "April"], ["May", "March", "April"], None),
    ],
)
def test_another_sheet_is_never_taken_for_the_one_that_was_read(tmp_path, table, before, after, said):
    found = verdict(tmp_path, f"SELECT sum(amount) FROM {table}", workbook(before), workbook(after))
    assert said in found if said else found == []


async def test_a_guard_stops_if_another_sheet_comes_first(tmp_path):
    step = make_step(tmp_path, workbook(["March", "April"]))
    await call(check_table, step, path="sales.xlsx")
    with pytest.raises(PlanloopError, match="the first sheet is now April"):
        await call(check_table, make_step(tmp_path, workbook(["April", "March"])), **step.fixed_call.args)
