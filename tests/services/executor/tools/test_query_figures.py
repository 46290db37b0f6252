import json

import pytest

from tests.support.questions import queried

HIRES = "taken,back,due,site,state,days,year,cost\n" + "".join(
    f"2025-03-01,2025-03-0{1 + n % 4},2025-03-09,{('Quay', 'Mill')[n < 20]},{('damaged', 'fine')[n % 4 > 0]},3,2025,7\n"
    for n in range(100)
)


async def answer(tmp_path, question, *queries, text=HIRES):
    return await queried(tmp_path, {"hires.csv": text}, question, *queries, path="hires.csv")


@pytest.mark.parametrize(
    ("question", "condition", "expected"),
    [
        ("How many days were booked at Mill?", "", "60"),
        ("What did the hires at Mill cost?", "", "140"),
        ("How many hires at Mill had a cost?", "", "20"),
        ("How many years did Mill open?", "", "20"),
        ("How many days at Mill were above 2?", " AND days > 2", "20"),
    ],
)
async def test_a_column_that_is_asked_for_is_summed_and_rows_are_counted(tmp_path, question, condition, expected):
    text, _, step = await answer(tmp_path, question, f"SELECT COUNT(*) FROM t WHERE site = 'Mill'{condition}")
    assert (text, step.warnings) == (expected, [])


async def test_a_column_is_summed_by_its_name_in_the_questions_own_language(tmp_path):
    table = "ville,journées\n" + "Metz,3\nLyon,2\n" * 50
    replies = ["How many days in Metz?", "SELECT COUNT(*) AS journées FROM t WHERE ville = 'Metz'"]
    assert (await answer(tmp_path, "Combien de journées à Metz ?", *replies, text=table))[0] == "150"


@pytest.mark.parametrize(
    ("question", "figure", "expected"),
    [
        ("How long does a hire last?", "AVG(date_diff('day', back, taken))", "1.5"),
        ("How long does a hire last?", "AVG(date_diff('day', taken, back))", "1.5"),
        ("How long does a hire last?", "AVG(taken - back)", "1.5"),
        ("How long does a hire last?", "-AVG(taken - back)", "1.5"),
        ("How late is a hire?", "AVG(back - due)", "-6.5"),
    ],
)
async def test_a_span_of_time_runs_forward_unless_its_direction_is_asked(tmp_path, question, figure, expected):
    assert (await answer(tmp_path, question, f"SELECT {figure} FROM t"))[0] == expected


BOTH = "site = 'Mill' AND state = 'damaged'"
OF_ALL = f"SELECT 100.0 * COUNT(*) FILTER ({BOTH}) / COUNT(*) FROM t"
OF_MILL = "SELECT 100.0 * COUNT(*) FILTER (state = 'damaged') / COUNT(*) FROM t WHERE site = 'Mill'"


@pytest.mark.parametrize(
    ("question", "first", "expected"),
    [
        ("What percentage of the hires from Mill were damaged?", OF_ALL, "25"),
        ("What percentage of Mill hires came home damaged?", OF_ALL, "25"),
        (
            "What share of Mill hires is damaged?",
            f"SELECT COUNT(*) / (SELECT COUNT(*) FROM t) FROM t WHERE {BOTH}",
            "25",
        ),
        ("What percentage of hires were from Mill and damaged?", OF_ALL, "5"),
        ("What percentage of hires left Mill and got damaged?", OF_ALL, "5"),
    ],
)
async def test_a_share_is_of_the_rows_that_the_question_names_as_its_whole(tmp_path, question, first, expected):
    text, _, step = await answer(tmp_path, question, first, OF_MILL)
    assert (text, step.warnings) == (expected, [])


@pytest.mark.parametrize(
    ("lookup", "expected"),
    [
        ("farm = (SELECT farm FROM farms WHERE county = 'Kent')", "60"),
        ("farm = 'kent'", "60"),
        ("farm IN ('Kent', 'Fife')", "120"),
        ("farm_id IN (SELECT id FROM farms WHERE county = 'Kent' OR county = 'Fife')", "120"),
    ],
)
async def test_a_made_up_key_to_an_outer_record_is_left_out(tmp_path, lookup, expected):
    fields = [{"crop": "oats", "acres": 2}, {"crop": "rye", "acres": 5}] * 30
    files = {"land.json": json.dumps({"farms": [{"county": c, "fields": fields} for c in ("Kent", "Fife", "Mayo")]})}
    query = f"SELECT SUM(acres) FROM fields WHERE {lookup} AND crop = 'oats'"
    question = f"How much land has oats in Kent{' or Fife' * ('Fife' in lookup)}?"
    text, _, step = await queried(tmp_path, files, question, query, path="land.json")
    assert (text, step.warnings) == (expected, [])


async def test_a_limit_on_a_total_is_held_against_each_group_and_the_groups_are_counted(tmp_path):
    cows = [{"tag": f"C{n}", "milkings": [{"litres": n}] * 3} for n in range(50)]
    by_row = "SELECT COUNT(DISTINCT tag) FROM milkings WHERE litres > 30"
    by_total = "SELECT COUNT(*) FROM milkings GROUP BY tag HAVING SUM(litres) > 30"
    question, files = "How many cows gave more than 30 litres in total?", {"herd.json": json.dumps({"cows": cows})}
    text, replies, step = await queried(tmp_path, files, question, by_row, by_total, path="herd.json")
    assert (text, step.warnings) == ("39", [])
    assert "GROUP BY tag HAVING" in replies.questions[0]


RAIN = "taken,rain\n" + "".join(f"2025-0{month}-{day:02},{month}\n" for month in (1, 4) for day in range(1, 29))
BY_DAY = "SELECT taken, SUM(rain) AS rain FROM t GROUP BY taken ORDER BY taken"


@pytest.mark.parametrize(
    ("question", "label", "first_row"),
    [
        ("Show the rain month by month", "strftime(taken, '%Y-%m')", "2025-01,28"),
        ("What is the total rain per quarter?", "date_trunc('quarter', taken)::DATE", "2025-01-01,28"),
    ],
)
async def test_days_are_no_answer_where_longer_periods_are_asked_for(tmp_path, question, label, first_row):
    by_period = f"SELECT {label} AS period, SUM(rain) AS rain FROM t GROUP BY 1 ORDER BY 1"
    text, _, step = await answer(tmp_path, question, BY_DAY, by_period, text=RAIN)
    assert (text.splitlines()[1], len(text.splitlines()), step.warnings) == (first_row, 3, [])


async def test_a_table_with_a_row_for_each_month_needs_no_grouping(tmp_path):
    monthly = "taken,rain\n" + "".join(f"{2020 + n // 12}-{n % 12 + 1:02}-01,5\n" for n in range(48))
    text, _, step = await answer(tmp_path, "Show the rain month by month", "SELECT taken, rain FROM t", text=monthly)
    assert (len(text.splitlines()), step.warnings) == (49, [])


@pytest.mark.parametrize(
    ("question", "first_rows"),
    [
        ("Add up the cost for every site", ["site,total", "Mill,140"]),
        ("Add up the cost for every site and day", ["day,site,total", "2025-03-01,Mill,35"]),
    ],
)
async def test_groups_are_named_and_split_by_day_only_if_that_is_asked(tmp_path, question, first_rows):
    by_both = "SELECT SUM(cost) AS total FROM t GROUP BY day, site ORDER BY day, site"
    by_site = "SELECT SUM(cost) AS total FROM t GROUP BY site ORDER BY site"
    text, _, _ = await answer(tmp_path, question, by_both, by_site, text=HIRES.replace("back", "day"))
    assert text.splitlines()[:2] == first_rows
