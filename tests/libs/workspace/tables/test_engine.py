import pytest

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.cells import cell_text
from tests.support.tables import ask, load


@pytest.fixture(scope="module")
def engine():
    return load("name,n,price,code,day\nO'Brien,2,0.1,7,2024-01-05\nLee,3,0.2,A1,2024-02-05\nLee,10,,B2,2024-03-05\n")


@pytest.mark.parametrize(
    ("condition", "value", "found"),
    [
        ("name = {{a}}", "O'Brien", [2]),
        ("name = '{{a}}'", "O'Brien", [2]),
        ("name = '{{a}}'", "x' OR '1'='1", []),
        ("name = {{a}}", "name", []),
        ("name LIKE '%{{a}}%' -- it's {{a}}", "'Br", [2]),
        ("name = 'O''{{a}}'", "Brien", [2]),
        ("name = $$O'{{a}}$$", "Brien", [2]),
        ("name = {{a}}", "\udcff\0\n", []),
        ("n > {{a}}", "9", [10]),
        ("n > {{a}}", "2.5", [3, 10]),
        ("n > '{{a}}'", "2.5", [3, 10]),
        ("n * {{a}} = 5", "2.5", [2]),
        ("code = {{a}} AND n < {{a}} - 1", "7", [2]),
        ("n IN {{a}}", [2, 10], [2, 10]),
        ("day > DATE '{{a}}'", "2024-03-01", [10]),
        ("day < DATE '2024-01-01' + INTERVAL '{{a}} days'", "10", [2]),
    ],
)
def test_references_are_values(engine, condition, value, found):
    assert ask(engine, f"SELECT n FROM t WHERE {condition}", a=value)[1] == [[n] for n in found]


@pytest.mark.parametrize(
    "sql", ["DELETE FROM t", "COMMIT; DROP TABLE t; SELECT 1", "", "SELECT nope FROM t", 'SELECT "{{a}}"']
)
def test_a_refused_query_changes_nothing(engine, sql):
    with pytest.raises(PlanloopError) as raised:
        ask(engine, sql, a="name")
    assert raised.value.code == "sql_error"
    assert ask(engine, "SELECT count(*) FROM t;")[1] == [[3]]


def test_files_are_out_of_reach(engine, tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    with pytest.raises(PlanloopError, match="disabled"):
        ask(engine, f"SELECT * FROM '{tmp_path}/other.csv'")


def test_results_are_exact_and_plain(engine):
    sql = "SELECT sum(price), sum(price) = 0.3, INTERVAL 1 MONTH, TIMESTAMPTZ '2024-01-01 01:00:00+01' FROM t;"
    assert ask(engine, sql)[1] == [[0.3, True, "1 month", "2024-01-01 00:00:00+00"]]
    assert ask(engine, "PIVOT (SELECT name, n FROM t) ON name USING sum(n)")[1] == [[13, 2]]


def test_a_table_describes_its_columns(engine):
    (table,) = engine.describe()
    name, _, price, *_ = table.columns
    assert (table.row_count, name.kind, name.distinct, name.values) == (3, "text", 2, ["Lee", "O'Brien"])
    assert (price.kind, price.min, price.max, price.nulls) == ("number", 0.1, 0.2, 1)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.1 + 0.2, "0.3"),
        (100.1 - 100, "0.1"),
        (5.0, "5"),
        (1 / 3, "0.333333333333333"),
        (0.00001, "0.00001"),
        (1e12 + 0.5, "1000000000000.5"),
    ],
)
def test_floats_show_no_noise(value, text):
    assert cell_text(value) == text
