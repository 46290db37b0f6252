import json

import pytest

from planloop_contracts.base import PlanloopError
from tests.support.questions import queried

FILES = {
    "trips.csv": "driver,zone,Fare Paid\nIvo,Quay,0.1\nIvo,Mill,0.2\nMae,Quay,0.25\nNoor,Mill,0.3\n",
    "drivers.csv": "driver,team\nIvo,red\nMae,blue\nNoor,blue\n",
    "may.csv": "kind,cost\nbus,1\nbus,2\n",
    "june.csv": "kind,cost\nbus,3\nbus,4\n",
    "menu_old.csv": "item,price\ntea,1\noat,2\n",
    "menu_new.csv": "item,price\noat,3\njam,4\n",
    "many.csv": "name,age\n" + "".join(f"Person {n},{n}\n" for n in range(100)),
}


async def answer(tmp_path, question, *queries, path="trips.csv", **args):
    return await queried(tmp_path, FILES, question, *queries, path=path, **args)


async def test_names_and_values_are_respelled_and_the_query_is_cited(tmp_path):
    query = "Here:\n```sql\nSELECT sum(fare_paid) FROM t WHERE driver = 'ivo';\n```"
    text, replies, step = await answer(tmp_path, "What did ivo take?", query)
    assert (text, len(replies.calls), step.warnings) == ("0.3", 1, [])
    assert [(s.path, s.where) for s in step.sources] == [
        ("trips.csv", "lines 2, 3: SELECT sum(\"Fare Paid\") FROM t WHERE driver = 'Ivo'")
    ]


async def test_a_ranking_groups_and_gives_its_figure_and_its_ties(tmp_path):
    by_row = "SELECT driver FROM t ORDER BY fare_paid DESC LIMIT 1"
    by_sum = "SELECT driver FROM t GROUP BY driver ORDER BY sum(fare_paid) DESC LIMIT 1"
    text, replies, _ = await answer(tmp_path, "Which driver earned most?", by_row, by_sum)
    assert "Each driver has several rows" in replies.questions[1]
    assert sorted(text.splitlines()[1:]) == ["Ivo,0.3", "Noor,0.3"]


@pytest.mark.parametrize(("csv", "text"), [(False, "zone: Mill, total: 0.5"), (True, "zone,total\nMill,0.5")])
async def test_one_row_is_labelled(tmp_path, csv, text):
    query = "SELECT zone, sum(fare_paid) AS total FROM t GROUP BY 1 ORDER BY total DESC LIMIT 1"
    assert (await answer(tmp_path, "Which zone pays most?", query, csv=csv))[0] == text


@pytest.mark.parametrize(
    ("wrong", "hint"),
    [
        ("SELECT count(*) FROM t WHERE driver = 'Ivo' AND zone = 'Quay'", "does not mention 'Quay'"),
        ("SELECT count(*) FROM t", "about driver = 'Ivo'"),
        ("SELECT count(trip) FROM t", '"trip" not found'),
    ],
)
async def test_a_doubtful_query_is_written_afresh_with_a_hint(tmp_path, wrong, hint):
    text, replies, step = await answer(tmp_path, "Trips by Ivo?", wrong, "SELECT count(*) FROM t WHERE driver = 'Ivo'")
    assert (text, step.warnings) == ("2", [])
    assert hint in replies.questions[1]
    assert len(replies.calls[1].messages) == len(replies.calls[0].messages)


async def test_an_empty_result_is_not_cured_by_dropping_the_question(tmp_path):
    queries = ["SELECT sum(fare_paid) FROM t WHERE driver = 'Zelda'", "SELECT sum(fare_paid) FROM t"]
    text, _, step = await answer(tmp_path, "What did Zelda take?", *queries)
    assert text == "The files do not say: no rows match."
    assert step.warnings


@pytest.mark.parametrize(
    "refusal", ["MISSING", "MISSING driver", "MISSING total_fare", "MISSING out.svg", "MISSING plot"]
)
async def test_a_refusal_that_names_nothing_absent_leaves_only_a_query(tmp_path, refusal):
    text, replies, _ = await answer(tmp_path, "Using trips.csv: how many trips?", refusal, "SELECT count(*) FROM t")
    assert (text, ["MISSING" in call.pattern for call in replies.calls]) == ("4", [True, False])
    assert "Question: how many trips?" in replies.questions[0]


async def test_a_refusal_stands_if_one_sample_names_what_the_tables_lack(tmp_path):
    refusals = ["MISSING driver", "MISSING driver's tips", "MISSING colour"]
    text, replies, _ = await answer(tmp_path, "Which driver got most tips?", *refusals, batches=True)
    assert (text, len(replies.calls)) == ("The files do not say: they have no column for driver's tips.", 3)


async def test_one_samples_refusal_stands_only_where_no_query_is_sound(tmp_path):
    for query, text in [("SELECT sum(rate) FROM t", "no column for tips."), ("SELECT count(*) FROM t", "4")]:
        answered, replies, _ = await answer(tmp_path, "Any tips?", query, "MISSING tips", query, batches=True)
        assert answered.endswith(text) and len(replies.calls) == 3


@pytest.mark.parametrize(
    ("verdict", "text", "warning"),
    [("yes", "49.5", "took the column age for the"), ("no", "no column for seniority.", "found no column")],
)
async def test_a_column_of_another_name_is_judged_in_a_call_of_its_own(tmp_path, verdict, text, warning):
    question = "What is the average seniority?"
    answered, replies, step = await answer(tmp_path, question, "SELECT AVG(age) FROM t", verdict, path="many.csv")
    assert answered.endswith(text) and warning in step.warnings[0]
    assert replies.questions[1] == f"Question: {question}\nColumn: age"


async def test_tries_are_bounded(tmp_path):
    with pytest.raises(PlanloopError, match="no query that runs"):
        await answer(tmp_path, "Trips?", "I cannot say.")


async def test_a_rare_value_in_the_question_is_shown(tmp_path):
    query = "SELECT age FROM t WHERE name = 'person 77'"
    text, replies, _ = await answer(tmp_path, "How old is person 77?", query, path="many.csv")
    assert text == "77"
    assert "name: 'Person 77'" in replies.questions[0]


async def test_related_tables_come_with_their_key(tmp_path):
    query = "SELECT count(*) FROM trips JOIN drivers USING (driver) WHERE team = 'blue'"
    text, replies, step = await answer(tmp_path, "Trips of the blue team?", query, path=["trips.csv", "drivers.csv"])
    assert text == "2"
    assert "which also has the columns of drivers" in replies.questions[0]
    assert step.sources[-1].where == "joined on trips.driver = drivers.driver"


async def test_two_tables_of_one_shape_are_stacked_and_their_gap_is_given(tmp_path):
    query = "SELECT file, sum(cost) AS spent FROM t GROUP BY 1 ORDER BY spent LIMIT 1"
    text, _, _ = await answer(tmp_path, "Which was cheaper, and by how much?", query, path=["may.csv", "june.csv"])
    assert text == "may is lower by 4 (spent: may 3, june 7)"


async def test_two_versions_of_a_list_stand_side_by_side_with_the_older_first(tmp_path):
    query = "WITH x AS (FROM t) SELECT item, price_old, price_change, found_in FROM x ORDER BY item"
    text, _, _ = await answer(tmp_path, "What changed?", query, path=["menu_new.csv", "menu_old.csv"])
    assert text.splitlines()[1:] == ["jam,,,only new", "oat,2,1,both", "tea,1,,only old"]


async def test_two_versions_of_a_list_are_stacked_when_they_are_compared_as_wholes(tmp_path):
    query = "SELECT file, sum(price) AS total FROM t GROUP BY 1 ORDER BY 1"
    text, _, _ = await answer(tmp_path, "Do we pay more, old or new?", query, path=["menu_new.csv", "menu_old.csv"])
    assert text.startswith("new is higher by ")


async def test_a_ranking_the_wrong_way_round_is_written_afresh(tmp_path):
    upward = "SELECT name FROM t ORDER BY age LIMIT 1"
    queries = [upward, upward.replace("LIMIT", "DESC LIMIT")]
    text, _, _ = await answer(tmp_path, "Who has the highest age?", *queries, path="many.csv")
    assert text == "name: Person 99, age: 99"


async def test_a_top_row_that_is_only_a_figure_gets_its_name(tmp_path):
    text, _, _ = await answer(tmp_path, "The oldest", "SELECT age FROM t ORDER BY age DESC LIMIT 1", path="many.csv")
    assert text == "name: Person 99, age: 99"


async def test_a_total_is_not_multiplied_by_its_quantity_and_a_note_is_on_the_winner_alone(tmp_path):
    files = {"sales.csv": "region,units,revenue\nEast,1,50\nWest,9,30\nWest,1,10\nEast,1,5\n"}
    query = "SELECT region, SUM(units * revenue) AS total FROM t GROUP BY region ORDER BY total DESC"
    question = "Which region had the highest revenue? Save a note on it to note.md"
    assert (await queried(tmp_path, files, question, query, path="sales.csv"))[0] == "region: East, total: 55"


LOG = "2025-03-01 10:00:00 ERROR [mail] failed took=5ms\n  at x\n2025-03-01 10:00:01 INFO [db] ok\n"
ORDERS = [{"buyer": {"land": "Peru"}, "items": [{"product": "rug", "qty": 2}, {"product": "lamp", "qty": 7}]}] * 60
STAFF = {
    "staff.csv": "id,name,salary\n" + "".join(f"{100 + n},Person {n},{n % 2 * 100}\n" for n in range(50)),
    "shifts.csv": "staff_id,hours\n" + "".join(f"{100 + n},8\n" for n in [*range(50), 1, 1, 1]),
}


@pytest.mark.parametrize(
    ("files", "path", "question", "query", "expected"),
    [
        (
            {"app.log": LOG * 30},
            "app.log",
            "How many errors did mail have?",
            "SELECT count(*) FROM t WHERE level = 'error' AND component = 'mail'",
            "30",
        ),
        (
            {"export.json": json.dumps({"data": {"orders": ORDERS}})},
            "export.json",
            "How many rugs went to Peru?",
            "SELECT sum(qty) FROM items WHERE product = 'rug' AND buyer_land = 'Peru'",
            "120",
        ),
        (
            {f"bills/{n}.txt": f"Number: B{n}\nClient: Acme\nTotal: {n}.50 EUR\n" for n in range(4)},
            "bills/*.txt",
            "What is the total for Acme?",
            "SELECT sum(Total) FROM t WHERE Client = 'Acme'",
            "8",
        ),
        (
            {f"shops/shop_{town}.csv": f"item,units\ntea,{n}\njam,1\n" for n, town in enumerate(("york", "bath"), 5)},
            "shops/*.csv",
            "How many units did Bath sell?",
            "SELECT sum(units) FROM t WHERE shop = 'Bath'",
            "7",
        ),
        (STAFF, [*STAFF], "What is the average salary?", "SELECT avg(salary) FROM shifts", "50"),
    ],
    ids=["log", "nested JSON", "forms", "names of files", "a join that repeats rows"],
)
async def test_code_does_the_loading_and_joining(tmp_path, files, path, question, query, expected):
    assert (await queried(tmp_path, files, question, query, path=path))[0] == expected


BASKETS = [
    {"shop": "Quay", "items": [{"product": p} for p in ("rug", "cup", "lamp" if n < 9 else "pot")]} for n in range(50)
]
CLIENTS = {
    "clients.csv": "id,name,town\n" + "".join(f"{100 + n},Person {n},{('York', 'Bath')[n % 2]}\n" for n in range(50)),
    "orders.csv": "client_id,state\n100,void\n101,void\n,void\n" + "".join(f"{100 + n % 45},paid\n" for n in range(90)),
}


@pytest.mark.parametrize(
    ("question", "query", "expected"),
    [
        ("How many of the baskets have no lamps?", "SELECT COUNT(*) FROM baskets WHERE product <> 'lamp'", "41"),
        ("How many items are there, without lamps?", "SELECT COUNT(*) FROM items WHERE product <> 'lamp'", "141"),
        (
            "How many clients in York never had a void order?",
            "SELECT COUNT(*) FROM orders WHERE state <> 'void' AND town = 'York'",
            "24",
        ),
        (
            "How many clients have an order that is not void?",
            "SELECT COUNT(DISTINCT client_id) FROM orders WHERE state <> 'void'",
            "45",
        ),
    ],
)
async def test_having_none_of_a_thing_is_not_having_something_else(tmp_path, question, query, expected):
    files = CLIENTS if "clients" in question else {"export.json": json.dumps({"baskets": BASKETS})}
    text, _, step = await queried(tmp_path, files, question, query, path=[*files])
    assert (text, step.warnings) == (expected, [])


SALES = "code,sold,item,qty\n" + "".join(
    f"K{n},{2020 + n % 2}-03-01,{('lamp', 'rug')[n < 20]},{n}\n" for n in range(100)
)
LOG = "".join(f"2025-01-01 10:00:{n % 60:02} ERROR job {n} crashed with code {n % 3}\n" for n in range(90))
LISTS = {"asked.csv": "name,mail\nAl,al@x.org\nDi,di@x.org\n", "came.csv": "address\nAL@x.org\nzed@x.org\n"}


@pytest.mark.parametrize(
    ("path", "question", "query", "text"),
    [
        ("sales.csv", "How many rugs went?", "SELECT COUNT(*) FROM t WHERE item = 'rug'", "190"),
        ("sales.csv", "Sum the qty of rugs", "SELECT SUM(qty) FROM t WHERE code = 'K7' AND item = 'rug'", "190"),
        ("sales.csv", "Sum the qty of rug K7", "SELECT SUM(qty) FROM t WHERE code = 'K7' AND item = 'rug'", "7"),
        ("sales.csv", "Sum the qty", "SELECT SUM(qty)\nFROM t\nNote: it is [sum].", "4950"),
        ("sales.csv", "Sum the qty", "SELECT SUM(qty)\nFROM t\nThis adds them all up.", "4950"),
        ("sales.csv", "Which is second by qty?", "SELECT code FROM t ORDER BY qty DESC LIMIT 2 OFFSET 1", "K98"),
        (
            "sales.csv",
            "How did it change?",
            "SELECT 80 AS earlier, 60 AS later FROM t LIMIT 1",
            "It fell by 25%, or 20",
        ),
        (
            "sales.csv",
            "Sum qty for every item",
            "SELECT SUM(qty) AS n FROM t GROUP BY item ORDER BY n",
            "item,n\nrug,190\nlamp,4760",
        ),
        ("jobs.log", "How many crashed?", "SELECT COUNT(*) FROM t WHERE message LIKE '%crashed with code 1'", "90"),
        ([*LISTS], "Who never came?", "SELECT mail FROM asked WHERE mail NOT IN (SELECT mail FROM came)", "di@x.org"),
    ],
)
async def test_code_mends_the_slips_that_a_model_would_repeat(tmp_path, path, question, query, text):
    answered, _, _ = await queried(tmp_path, {"sales.csv": SALES, "jobs.log": LOG, **LISTS}, question, query, path=path)
    assert answered.partition(":")[0] == text


@pytest.mark.parametrize(
    ("bounds", "text", "warnings"), [((95, 90, 95), "4", 0), ((90, 95, 95), "4", 1), ((90, 95, 98), "9", 1)]
)
async def test_samples_vote_where_they_are_cheap_and_a_split_is_a_warning(tmp_path, bounds, text, warnings):
    queries = [f"SELECT COUNT(*) FROM t WHERE age > {bound}" for bound in bounds]
    answered, _, step = await answer(tmp_path, "How many are very old?", *queries, path="many.csv", batches=True)
    assert (answered, len(step.warnings)) == (text, warnings)


async def test_a_column_that_is_there_is_never_said_to_be_missing(tmp_path):
    with pytest.raises(PlanloopError, match="no query that runs"):
        await answer(tmp_path, "What is the total age?", "SELECT sum(years) FROM t", "MISSING age", path="many.csv")


async def test_a_filter_on_a_file_that_the_question_names_is_not_doubted(tmp_path):
    files = dict.fromkeys(("north.csv", "south.csv"), "cost\n" + "2\n" * 50)
    query = "SELECT sum(cost) FROM t WHERE file = 'north'"
    text, replies, step = await queried(tmp_path, files, "What is the total cost in north.csv?", query, path=[*files])
    assert (text, len(replies.calls), step.warnings) == ("100", 1, [])


@pytest.mark.parametrize(
    ("question", "shown"),
    [
        ("List the people in many.csv and save them as out/all.csv", "List the people in many.csv"),
        ("I need a sheet, all.xlsx, with the people", "I need a sheet with the people"),
    ],
)
async def test_the_model_is_not_told_of_the_file_to_make(tmp_path, question, shown):
    _, replies, _ = await answer(tmp_path, question, "SELECT * FROM t", path="many.csv", csv=True)
    assert replies.questions[0].strip().endswith(f"Question: {shown}")


@pytest.mark.parametrize(
    ("query", "text"), [("SELECT count(*) FROM t WHERE age > 89", "10"), ("SELECT sum(pension) FROM t", "pensioners.")]
)
async def test_a_refusal_is_outvoted_only_by_sound_queries(tmp_path, query, text):
    samples = ["MISSING pensioners", query, query]
    answered, _, step = await answer(tmp_path, "How many pensioners?", *samples, path="many.csv", batches=True)
    assert answered.endswith(text)
    assert "no column for pensioners" in step.warnings[0]


async def test_the_row_before_another_is_found_by_its_place(tmp_path):
    by_place = "SELECT driver FROM t WHERE row_no = (SELECT row_no FROM t WHERE driver = 'Noor') - 1"
    queries = ["SELECT driver FROM t WHERE driver < 'Noor'", by_place]
    text, replies, _ = await answer(tmp_path, "Who is listed before Noor?", *queries, path="drivers.csv")
    assert text == "Mae"
    assert "WHERE driver = 'Noor') - 1." in replies.questions[0]


async def test_a_bare_figure_does_not_say_which(tmp_path):
    queries = ["SELECT count(*) FROM t", "SELECT zone FROM t WHERE fare_paid = 0.25"]
    text, replies, _ = await answer(tmp_path, "Using trips.csv: which zone has the odd fare?", *queries)
    assert (text, "select its name too" in replies.questions[1]) == ("Quay", True)


async def test_a_word_that_the_question_lacks_loses_the_vote(tmp_path):
    lines = (f"2025-05-01 10:{n:02}:00 INFO job of atlas {'failed' if n % 3 else 'passed'}\n" for n in range(60))
    queries = [f"SELECT count(*) FROM t WHERE message LIKE '%atlas{more}%'" for more in ("", " passed", " passed")]
    files = {"jobs.log": "".join(lines)}
    text, _, step = await queried(tmp_path, files, "How many atlas jobs?", *queries, path="jobs.log", batches=True)
    assert (text, "Two queries disagree" in step.warnings[0]) == ("60", True)


@pytest.mark.parametrize(("which", "text"), [("all the areas", "0.85"), ("the area", "no rows match.")])
async def test_all_of_a_kind_is_no_filter(tmp_path, which, text):
    query = "SELECT sum(fare_paid) FROM t WHERE zone = 'area'"
    assert (await answer(tmp_path, f"What was paid in {which}?", query, query))[0].endswith(text)


async def test_where_no_query_runs_one_sample_may_say_what_is_missing(tmp_path):
    samples = ["SELECT max(born) FROM t", "MISSING birthday", "SELECT min(born) FROM t"] * 3
    text, _, _ = await answer(tmp_path, "Who is the eldest?", *samples, batches=True)
    assert text.endswith("no column for birthday.")


@pytest.mark.parametrize(
    ("question", "ending"), [("How many birds are in seen.txt?", "60"), ("Which birds weigh most?", "for birds.")]
)
async def test_a_plain_list_holds_what_the_question_says_is_in_it(tmp_path, question, ending):
    files = {"seen.txt": "wren\nowl\n" * 30}
    text, _, _ = await queried(tmp_path, files, question, "MISSING birds", "SELECT count(*) FROM t", path="seen.txt")
    assert text.endswith(ending)


@pytest.mark.parametrize("queries", [["MISSING code"], ["SELECT 44 * 100 AS code FROM t"] * 2])
async def test_what_the_tables_lack_is_looked_for_in_the_texts(tmp_path, queries):
    files, reply = FILES | {"door.md": "The alarm code is 4471."}, "Facts: It is 4471.\nAnswer: 4471"
    asked = {"path": "many.csv", "or_texts": True}
    text, _, step = await queried(tmp_path, files, "What is the alarm code?", *queries, reply, **asked)
    assert (text, step.warnings, [source.path for source in step.sources]) == ("4471", [], ["door.md"])


async def test_what_the_texts_lack_too_is_said_to_be_missing(tmp_path):
    files = FILES | {"door.md": "The alarm code is 4471."}
    text, _, _ = await queried(tmp_path, files, "What is the rent?", "MISSING rent", path="many.csv", or_texts=True)
    assert text == "The files do not say: they have no column for rent."


async def test_a_filter_that_a_correction_calls_for_is_not_doubted(tmp_path):
    query = "SELECT SUM(fare_paid) FROM t WHERE driver <> 'Noor'"
    text, replies, step = await answer(tmp_path, "What did we take?", query, told=["Noor's trips are only tests"])
    assert (text, len(replies.calls), step.warnings) == ("0.55", 1, [])


async def test_a_rate_times_a_count_is_not_summed_again(tmp_path):
    query = "SELECT SUM(5 * COUNT(*) FILTER (zone = 'Quay')) AS bonus FROM t"
    text, replies, _ = await answer(tmp_path, "At 5 a trip, what is the bonus for Quay?", query)
    assert (text, len(replies.calls)) == ("10", 1)


async def test_a_rows_amount_has_its_quantity_in_it(tmp_path):
    files = {"orders.csv": "quantity,amount\n2,10\n3,30\n"}
    query = "SELECT SUM(amount * quantity) FROM t"
    assert (await queried(tmp_path, files, "What is our revenue?", query, path="orders.csv"))[0] == "40"
