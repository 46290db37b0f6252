import json
from dataclasses import replace

import duckdb
import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.tables.questions.tool import query_table
from planloop_executor.tools.tables.sql import sql
from planloop_runtime.inference.profiles import LARGE
from planloop_workspace.tables.cells import cell_text
from tests.support.questions import queried
from tests.support.replies import Replies
from tests.support.steps import call, make_step

SHOP = {
    "customers.csv": (
        "id,name,country,credit\n1,Ada,Australia,100\n2,Bo,Italy,250\n3,Cy,Italy,114\n4,Di,Côte d'Ivoire,120\n"
    ),
    "orders.csv": (
        "id,customer_id,kind,qty,amount,week,day,status\n"
        "1,1,sale,2,100,11,2025-03-10,paid\n2,1,refund,3,40,12,2025-03-17,paid\n3,2,sale,1,250,12,2025-03-18,void\n"
        "4,2,refund,5,60,13,2025-03-25,\n5,3,sale,4,115,14,2025-04-01,paid\n"
    ),
    "airports.csv": "code,land\nFCO,Italy\nMXP,Italy\nOSL,Norway\n",
    "flights.csv": "flight,origin,destination\nA1,OSL,FCO\nA2,OSL,MXP\nA3,FCO,OSL\nA4,OSL,FCO\n",
}
JOINED = "FROM orders o JOIN customers c ON o.customer_id = c.id"
VOTING = ("links", "values", "votes")
RIGHT = [
    (
        "How many flights land in Italy?",
        "SELECT COUNT(*) FROM flights f JOIN airports a ON f.destination = a.code WHERE a.land = 'Italy'",
    ),
    ("Which orders are equal to or greater than 100?", "SELECT id FROM orders WHERE amount >= 100"),
    ("How many refunds were issued?", "SELECT COUNT(*) FROM orders WHERE kind = 'refund'"),
    (
        "Who scored over 114, from highest to lowest?",
        "SELECT name FROM customers WHERE credit > 114 ORDER BY credit DESC",
    ),
    ("What came in during week twelve?", "SELECT SUM(amount) FROM orders WHERE week = 12"),
    ("Выручка по Италии?", f"SELECT SUM(o.amount) {JOINED} WHERE c.country = 'Italy'"),
    ("Who is from the Ivory Coast?", "SELECT name FROM customers WHERE country = 'Côte d''Ivoire'"),
    ("Orders per customer", f"SELECT c.name, COUNT(c.id) {JOINED} GROUP BY 1 ORDER BY 1"),
    ("Who never ordered?", "SELECT name FROM customers c WHERE NOT EXISTS (FROM orders WHERE customer_id = c.id)"),
    (
        "Orders of each, none too",
        "SELECT name, COUNT(o.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY ALL ORDER BY 1",
    ),
    (
        "The mean of the customers' totals",
        "WITH totals AS (SELECT SUM(amount) AS n FROM orders GROUP BY customer_id) SELECT MEDIAN(n) FROM totals",
    ),
    ("Big orders", "WITH orders AS (SELECT * FROM main.orders WHERE qty > 3) SELECT id FROM orders"),
    ("A running total", "SELECT day, SUM(amount) OVER (ORDER BY day) FROM orders ORDER BY day"),
    (
        "The largest of each kind",
        "SELECT kind, id FROM orders QUALIFY rank() OVER (PARTITION BY kind ORDER BY amount DESC) = 1 ORDER BY 1",
    ),
    ("All lands", "SELECT country FROM customers UNION SELECT land FROM airports ORDER BY 1"),
    ("Lands of both", "SELECT country FROM customers INTERSECT SELECT land FROM airports"),
    ("The others", "SELECT * FROM airports EXCEPT SELECT * FROM airports WHERE land = 'Italy'"),
    ("Everything, once", "SELECT DISTINCT * FROM customers ORDER BY id"),
    ("Side by side", "SELECT name, qty FROM customers NATURAL JOIN orders ORDER BY 1"),
    (
        "Who has more than Cy?",
        "SELECT a.name FROM customers a JOIN customers b ON a.credit > b.credit + 9 AND b.id = 3",
    ),
    ("The share of refunds", "SELECT 100.0 * COUNT(*) FILTER (kind = 'refund') / COUNT(*) FROM orders"),
    ("Not void", "SELECT COUNT(*) FROM orders WHERE status IS DISTINCT FROM 'void'"),
    ("Kinds by week", "PIVOT (SELECT week, kind, qty FROM orders) ON kind USING SUM(qty) ORDER BY week"),
    ("The second and third", "SELECT id\nFROM orders -- by amount\nORDER BY amount DESC LIMIT 2 OFFSET 1;"),
    ("A label", "SELECT name || '; ' || country FROM customers WHERE name LIKE 'A%'"),
]


@pytest.fixture(scope="module")
def plain_duckdb(tmp_path_factory):
    folder, database = tmp_path_factory.mktemp("shop"), duckdb.connect()
    for name, text in SHOP.items():
        (folder / name).write_text(text, "utf-8")
        database.execute(f"CREATE TABLE {name.removesuffix('.csv')} AS FROM read_csv(?)", [str(folder / name)])
    return database


@pytest.mark.parametrize(("question", "query"), RIGHT)
async def test_a_right_query_gives_duckdbs_own_rows_with_no_warning(tmp_path, plain_duckdb, question, query):
    _, _, step = await queried(tmp_path, SHOP, question, query, aids=(*VOTING, "transpile"))
    assert step.table.rows == [list(map(cell_text, row)) for row in plain_duckdb.execute(query).fetchall()]
    assert (step.warnings, step.evidence[0].query) == ([], query.removesuffix(";"))


@pytest.mark.parametrize(
    ("query", "csv", "expected"),
    [
        ("SELECT name FROM customers WHERE country = 'Italy'", False, "Bo\nCy"),
        ("SELECT name, credit / 3 AS third FROM customers WHERE id = 1", False, "name: Ada, third: 33.3333"),
        ("```sql\nSELECT name, credit FROM customers LIMIT 2;\n```", False, "name,credit\nAda,100\nBo,250"),
        ("SELECT COUNT(*) AS n FROM customers", True, "n\n4"),
    ],
)
async def test_the_form_of_a_result(tmp_path, query, csv, expected):
    assert (await queried(tmp_path, SHOP, "?", query, csv=csv))[0] == expected


async def test_the_evidence_has_files_rows_conditions_and_votes(tmp_path):
    query = f"SELECT SUM(o.amount) {JOINED} WHERE c.country = 'Italy' AND o.kind = 'sale'"
    _, _, step = await queried(tmp_path, SHOP, "Sales in Italy?", query, aids=VOTING)
    asked = step.evidence[0].asked
    assert (asked.question, list(asked.shapes), asked.cross_checked) == (
        "Sales in Italy?",
        ["customers", "orders"],
        False,
    )
    assert step.evidence[0].model_dump(exclude_defaults=True, exclude={"asked"}) == {
        "files": ["customers.csv", "orders.csv"],
        "rows_used": 2,
        "rows_total": 5,
        "conditions": ["c.country = 'Italy'", "o.kind = 'sale'"],
        "query": query,
        "agreed": 2,
        "candidates": 2,
    }
    assert [(each.path, each.where) for each in step.sources][1] == ("orders.csv", f"lines 4, 6: {query}")


def total_for(*countries, figure="SUM(credit)"):
    return [f"SELECT {figure} FROM customers" + (each and f" WHERE country = '{each}'") for each in countries]


@pytest.mark.parametrize(
    "queries",
    [
        total_for("Austria"),
        total_for("Austria", figure="COUNT(*)"),
        total_for("Austria", "Australia"),
        total_for("Australia"),
        total_for("Austria", ""),
    ],
)
@pytest.mark.parametrize("aids", [(), VOTING])
async def test_a_value_that_no_row_has_is_not_replaced_or_dropped(tmp_path, queries, aids):
    text, _, step = await queried(tmp_path, SHOP, "What is the total for Austria?", *queries, aids=aids)
    assert step.nothing and step.table is None
    assert text == "The files do not say: no row has 'Austria' under country (the nearest is 'Australia')."


@pytest.mark.parametrize("queries", [["Nigeria"], ["Niger", "Nigeria"], ["Niger", "South Niger"]])
async def test_a_longer_name_is_another_name(tmp_path, queries):
    files = {"customers.csv": "country,credit\nNigeria,1\nSouth Niger,2\n"}
    assert (await queried(tmp_path, files, "The total for Niger?", *total_for(*queries)))[2].nothing


async def test_a_condition_that_is_dropped_to_find_rows_gets_a_warning(tmp_path):
    queries = "SELECT name FROM customers WHERE credit > 900", "SELECT name FROM customers"
    assert "'900'" in (await queried(tmp_path, SHOP, "Who has over 900?", *queries))[2].warnings[0]


@pytest.mark.parametrize(("written", "same"), [("italy", "no"), ("Itlay", "yes")])
async def test_the_model_is_told_how_the_table_spells_a_value(tmp_path, written, same):
    queries = total_for(written, "Italy")
    text, model, step = await queried(tmp_path, SHOP, f"Total for {written}?", *queries, others={"same_value": same})
    assert (text, step.warnings) == ("364", []) and "'Italy'" in model.questions[1].partition("Hint")[2]


@pytest.mark.parametrize(
    ("query", "result", "warning"),
    [
        (f"SELECT SUM(c.credit) {JOINED}", "814", "Some rows of customers count several times"),
        (f"SELECT COUNT(c.id) {JOINED}", "5", "Some rows of customers count several times"),
        ("SELECT COUNT(*) FROM orders WHERE qty > 1 AND status <> 'void'", "3", "1 row was left out"),
        ("SELECT COUNT(*) FROM orders WHERE status NOT IN ('void')", "3", "1 row was left out"),
        ("SELECT COUNT(*) FROM customers WHERE name = 'Bo'", "1", "counts the one row of Bo"),
        (f"SELECT DISTINCT name {JOINED} WHERE kind <> 'refund' ORDER BY 1", "Ada\nBo\nCy", "beside other rows"),
        ("SELECT COUNT(*) FROM orders WHERE qty > 50", "0", "No row meets all the conditions"),
        ("SELECT 100.0 * COUNT(*) / COUNT(*) FILTER (qty > 3) FROM orders", "250", "above 100%"),
        ("SELECT SUM(credit) FROM customers WHERE country IN ('Italy', 'Peru')", "364", "No row has 'Peru'"),
        ("SELECT name FROM customers WHERE id < 4 ORDER BY country DESC LIMIT 1", "Bo", "a tie for first place"),
    ],
)
async def test_a_doubt_earns_one_more_try_and_then_a_warning(tmp_path, query, result, warning):
    text, model, step = await queried(tmp_path, SHOP, "?", query)
    assert text == result and len(model.calls) == 2 and "Hint" in model.questions[1]
    assert len(step.warnings) == 1 and warning in step.warnings[0]


@pytest.mark.parametrize(
    "matching", ["JOIN returns r ON c.id = r.order_id", "WHERE c.id NOT IN (SELECT order_id FROM returns)"]
)
async def test_ids_of_different_things_are_doubted(tmp_path, matching):
    files = SHOP | {"returns.csv": "slip,order_id\nR1,2\nR2,2\nR3,4\n"}
    _, model, step = await queried(tmp_path, files, "Which name?", f"SELECT name FROM customers c {matching}")
    assert "Join with orders.customer_id" in model.questions[1] and "ids of different things" in step.warnings[0]


@pytest.mark.parametrize(("extreme", "order", "most"), [("MAX", "DESC", "largest"), ("MIN", "", "smallest")])
async def test_groups_ranked_by_one_of_their_rows_are_doubted(tmp_path, extreme, order, most):
    query = f"SELECT kind, {extreme}(amount) AS most FROM orders GROUP BY kind ORDER BY most {order} LIMIT 1"
    _, model, step = await queried(tmp_path, SHOP, "Top kind?", query)
    assert "SUM" in model.questions[1] and f"{most} single amount" in step.warnings[0]


async def test_that_doubt_holds_for_a_column_of_a_subquery(tmp_path):
    query = "SELECT kind FROM (SELECT kind, amount + 1 AS due FROM orders) GROUP BY kind ORDER BY MAX(due) DESC LIMIT 1"
    _, _, step = await queried(tmp_path, SHOP, "Top kind?", query)
    assert "largest single due" in step.warnings[0]


async def test_that_doubt_goes_back_to_the_model_and_no_plain_query_gets_round_it(tmp_path):
    queries = [f"SELECT kind FROM orders GROUP BY kind ORDER BY {each}(amount)" for each in ("MIN", "SUM")]
    _, model, step = await queried(tmp_path, SHOP, "Last kind?", *queries, aids=["plain_prompt"])
    assert "rank by its SUM" in model.questions[1] and step.evidence[0].query == queries[1]


async def test_an_empty_result_is_nothing(tmp_path):
    text, _, step = await queried(tmp_path, SHOP, "Who?", "SELECT name FROM customers WHERE credit > 900", csv=True)
    assert step.nothing and text.endswith("no rows match.") and step.evidence[0].conditions == ["credit > 900"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT TOP 1 name FROM customers ORDER BY credit DESC", "Bo"),
        ('SELECT `name` FROM customers WHERE country = "Australia"', "Ada"),
        ("SELECT SUM(amount) FROM orders WHERE country = 'Italy'", "425"),
        (f"SELECT o.name {JOINED} WHERE o.qty = 4", "Cy"),
        (f"SELECT c.name {JOINED} GROUP BY o.customer_id HAVING SUM(qty) = 6", "Bo"),
        ("SELECT kind, COUNT(*) AS n FROM orders ORDER BY n DESC LIMIT 1", "kind: sale, n: 3"),
        ("SELECT COUNT(*) FROM orders.csv", "5"),
        (f"SELECT COUNT(*) {JOINED} JOIN orders o ON o.customer_id = c.id", "5"),
        ("SELECT SUM(qty) FROM orders WHERE customer_id = (SELECT id FROM customers WHERE country = 'Italy')", "10"),
        ("SELECT COUNT(*) FROM orders WHERE day LIKE '2025-03%'", "4"),
    ],
)
async def test_a_query_that_does_not_run_gets_further_candidates(tmp_path, query, expected):
    text, model, _ = await queried(tmp_path, SHOP, "?", query)
    assert (text, len(model.calls)) == (expected, 1)


@pytest.mark.parametrize("name", ["Net Pay (EUR)", "net_pay_eur"])
async def test_a_name_gets_the_quotes_that_it_needs(tmp_path, name):
    files = {"table.csv": "who,Net Pay (EUR)\nNet Pay (EUR),4\nBo,5\n"}
    query = f"SELECT SUM({name}) FROM table.csv WHERE who = 'Net Pay (EUR)'"
    assert (await queried(tmp_path, files, "?", query))[0] == "4"


async def test_no_join_is_guessed_where_two_keys_lead_to_a_table(tmp_path):
    with pytest.raises(PlanloopError, match="land is a column of airports only") as raised:
        await queried(tmp_path, SHOP, "?", "SELECT COUNT(*) FROM flights WHERE land = 'Italy'")
    assert raised.value.code == "sql_error"


async def test_a_quoted_column_that_is_not_there_is_not_selected_as_a_text(tmp_path):
    with pytest.raises(PlanloopError, match="There is no column"):
        await queried(tmp_path, SHOP, "?", 'SELECT "Home Town" FROM customers')


@pytest.mark.parametrize(
    ("question", "is_doubted"), [("Birthdays in March", True), ("Orders with a day in March", False)]
)
async def test_whole_rows_that_are_chosen_by_another_column_than_the_one_asked_for_are_doubted(
    tmp_path, question, is_doubted
):
    lacks = {"has_column": json.dumps({"asks": "birthday", "from": "none"})}
    _, _, step = await queried(tmp_path, SHOP, question, "SELECT * FROM orders WHERE month(day) = 3", others=lacks)
    assert ("hold the birthday" in str(step.warnings)) == is_doubted


async def test_a_column_that_is_not_there_gives_no_figure_in_its_place(tmp_path):
    lacks = {"has_column": json.dumps({"asks": "salary", "from": "none"})}
    for queries in (["SELECT AVG(salary) FROM customers"], ["SELECT AVG(credit) FROM customers"]):
        text, model, step = await queried(tmp_path, SHOP, "The average salary?", *queries, others=lacks)
        assert step.nothing or "salary" in step.warnings[0]
        assert "MISSING" not in str(model.calls[0].messages)
    queries = "SELECT AVG(salary) FROM customers", "SELECT AVG(credit) FROM customers"
    text, _, step = await queried(tmp_path, SHOP, "The average salary?", *queries, others=lacks)
    assert step.nothing and text.endswith("they have no column for salary.")


async def test_more_are_drawn_only_when_two_disagree(tmp_path):
    low, high, mean = (f"SELECT {figure}(credit) FROM customers" for figure in ("MIN", "MAX", "AVG"))
    assert len((await queried(tmp_path, SHOP, "credit", low, aids=VOTING))[1].calls) == 2
    text, _, step = await queried(tmp_path, SHOP, "credit", low, high, aids=VOTING)
    assert (text, step.evidence[0].agreed, step.evidence[0].candidates, step.warnings) == ("250", 4, 5, [])
    text, _, step = await queried(tmp_path, SHOP, "credit", low, high, mean, low, high, aids=VOTING)
    assert text == "100" and "Another way of working it out gave '250'" in step.warnings[0]


async def test_a_reading_bears_out_a_query_and_stands_in_only_where_none_runs(tmp_path):
    files, query = {"customers.csv": SHOP["customers.csv"]}, "SELECT name FROM customers WHERE credit = 250"

    async def read_as(answer, query, rows="some"):
        others = {"reading": f"Rows: {rows}\nAnswer: {answer}"}
        text, _, step = await queried(tmp_path, files, "Which name?", query, aids=["reading"], others=others)
        return text, len(step.warnings)

    assert [await read_as("Bo", query), await read_as("Cy", query)] == [("Bo", 0), ("Bo", 1)]
    assert await read_as("Cy", "SELECT nonsense(") == ("Cy", 1)
    assert await read_as("Cy", query, rows="Cy: 250 + 250 = 517") == ("Bo", 0)


@pytest.mark.parametrize(("value", "expected"), [("Ivoire", "Di"), ("Austria", "The files do not say")])
async def test_a_reading_stands_in_for_a_value_in_another_column_and_not_for_one_in_none(tmp_path, value, expected):
    files, query = {"customers.csv": SHOP["customers.csv"]}, f"SELECT name FROM customers WHERE name = '{value}'"
    others = {"reading": "Rows: some\nAnswer: Di"}
    text, _, _ = await queried(tmp_path, files, f"Which name has {value}?", query, aids=["reading"], others=others)
    assert text.startswith(expected)


@pytest.mark.parametrize(("read", "warnings"), [("Boat 72", 1), ("Boat 15", 0)])
async def test_of_a_longer_table_the_named_rows_are_read_with_their_neighbours(tmp_path, read, warnings):
    boats = ["Petrel" if number == 71 else f"Boat {number}" for number in range(100)]
    files, query = (
        {"race.csv": "\n".join(["name,crew", *(f"{boat},4" for boat in boats)])},
        "SELECT MAX(name) FROM race",
    )
    options = {"aids": ["reading", "values"], "others": {"reading": f"Rows: some\nAnswer: {read}"}}
    _, model, step = await queried(tmp_path, files, "Which name follows Petrel?", query, **options)
    assert "100 rows:\nname|crew\nBoat 70|4\nPetrel|4\nBoat 72|4\nQuestion" in model.questions[0]
    assert len(step.warnings) == warnings


@pytest.mark.parametrize(("question", "shown"), [("Total for Italy?", False), ("Total for the returns?", True)])
async def test_beside_picked_tables_one_that_could_repeat_their_rows_is_shown_only_if_named(tmp_path, question, shown):
    files = SHOP | {"returns.csv": "slip,order_id\nR1,2\nR2,2\nR3,4\n"}
    query, path = f"SELECT SUM(o.amount) {JOINED}", ["orders.csv", "customers.csv"]
    _, model, _ = await queried(tmp_path, files, question, query, path=path)
    assert ("Table returns" in model.questions[0]) == shown


async def test_linked_tables_of_the_folder_are_offered_and_others_are_not(tmp_path):
    files = SHOP | {"broken.xlsx": b"PK\x03\x04", "orders old.csv": SHOP["orders.csv"]}
    query = f"SELECT SUM(o.amount) {JOINED} WHERE c.country = 'Italy'"
    text, model, step = await queried(tmp_path, files, "Total for Italy?", query, path="orders.csv")
    assert text == "425" and step.evidence[0].files == ["orders.csv", "customers.csv"]
    assert "Join orders.customer_id = customers.id" in model.questions[0]
    assert model.questions[0].count("Table ") == 2


async def test_related_tables_and_notes_are_shown_and_a_missing_one_is_left_out(tmp_path):
    args = {"path": "customers.csv", "related": ["airports.csv", "gone.csv"], "notes": "Credit is in euros."}
    _, model, _ = await queried(tmp_path, SHOP, "credit", *total_for("Italy"), aids=(), **args)
    assert model.questions[0].count("Table ") == 2 and "Notes: Credit is in euros." in model.questions[0]


@pytest.mark.parametrize("texts_answer", [True, False])
async def test_what_the_tables_lack_goes_on_to_the_texts(tmp_path, monkeypatch, texts_answer):
    async def from_texts(step, question):
        return f"On {question}" if texts_answer else step.found_nothing("no text has it")

    monkeypatch.setattr("planloop_executor.tools.tables.questions.tool.answer_from_texts", from_texts)
    text, _, step = await queried(tmp_path, SHOP, "Peru", *total_for("Peru"), or_texts=True)
    assert (text == "On Peru", step.nothing) == (texts_answer, not texts_answer)


async def test_values_like_the_question_are_shown_in_any_script(tmp_path):
    towns = [*(f"Town {number}" for number in range(60)), "Новосибирск", "Zürich"]
    files = {"towns.csv": "town,people\n" + "".join(f"{town},1\n" for town in towns)}
    _, model, _ = await queried(tmp_path, files, "Сколько в Новосибирске и zurich?", "SELECT SUM(people) FROM towns")
    assert "'Новосибирск'" in model.questions[0] and "'Zürich'" in model.questions[0]


async def test_listed_files_of_one_shape_are_one_table(tmp_path):
    files = {f"sales/{month}.csv": f"item,amount\ntea,{n}\n" for n, month in enumerate(("jan", "feb", "mar"), 1)}
    text, _, step = await queried(tmp_path, files, "amount", "SELECT SUM(amount) FROM sales")
    assert text == "6" and len(step.sources) == 3


async def test_nested_lists_are_joined_by_columns_that_no_result_shows(tmp_path):
    vans = [{"plate": "A", "repairs": [{"cost": 5}, {"cost": 7}]}, {"plate": "B", "repairs": [{"cost": 1}]}]
    query = "SELECT * FROM vans WHERE __row_of_ IN (SELECT __row_of_ FROM repairs WHERE cost > 6)"
    text, model, _ = await queried(tmp_path, {"vans.json": json.dumps(vans)}, "?", query)
    assert text == "A" and "Join repairs.__row_of_ = vans.__row_of_" in model.questions[0]


async def test_work_goes_in_stages_with_types_kept(tmp_path):
    files = {"parts.csv": "code,made,cost\n007,2025-01-31,1.5\n008,2025-02-01,\n", "stock.csv": "code,held\n007,4\n"}
    first = make_step(tmp_path, files)
    text = (await call(sql, first, path="parts.csv", query="FROM t WHERE code < '100'")).decode()
    assert (first.evidence[0].rows_used, first.evidence[0].conditions) == (2, ["code < '100'"])

    async def table_behind(result):
        return first.table if result == text else None

    query = "SELECT code, made + 1 AS due, cost * held AS worth FROM earlier JOIN stock USING (code)"
    step = replace(make_step(tmp_path, files, Replies(query, profile=LARGE).model), table_behind=table_behind)
    paths = {"results": {"a": text}, "path": ["{{a}}", "stock.csv"]}
    assert await call(sql, step, query=query, **paths) == b"code,due,worth\n007,2025-02-01,6"
    assert await call(query_table, step, question="cost", **paths) == b"code: 007, due: 2025-02-01, worth: 6"


@pytest.mark.parametrize(("column", "is_doubted"), [("amount", True), ("price", False)])
async def test_an_amount_that_is_multiplied_by_the_count_within_it_is_doubted(tmp_path, column, is_doubted):
    rows = "".join(f"{units},{price},{units * price}\n" for units in range(1, 9) for price in (2.5, 11))
    query = f"SELECT SUM(units * {column}) FROM sales"
    _, _, step = await queried(tmp_path, {"sales.csv": f"units,price,amount\n{rows}"}, f"Total {column}", query)
    assert step.warnings == ["amount is multiplied by units, which it seems to include already."] * is_doubted


async def test_a_code_that_stands_inside_another_tables_text_is_a_join(tmp_path):
    files = {
        "parcels.csv": "parcel,kg\nP-101,3\nP-102,5\nP-103,8\n",
        "scans.csv": "day,remark\n1,Van late\n2,left P-101 at the door\n3,P-103 signed for\n",
    }
    query = "SELECT parcel FROM parcels WHERE NOT EXISTS (FROM scans WHERE contains(remark, parcel))"
    text, model, _ = await queried(tmp_path, files, "Which parcels have no scans?", query, path="parcels.csv")
    assert text == "P-102" and "Join contains(scans.remark, parcels.parcel)" in model.questions[0]


@pytest.mark.parametrize(("least", "doubted"), [("0", True), ("", False), ("1", False)])
async def test_a_test_for_blanks_is_doubted_where_none_is_written_as_zero(tmp_path, least, doubted):
    files = {"loans.csv": f"reader,fine\nAnn,{least}\nBo,4\n"}
    _, _, step = await queried(tmp_path, files, "?", "SELECT reader FROM loans WHERE fine IS NOT NULL")
    assert any("some rows have 0" in warning for warning in step.warnings) == doubted
