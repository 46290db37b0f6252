"""Each worked analysis gives what plain Python does, and is shown only for a question that it fits."""

import math
import random
import statistics
from collections import Counter
from datetime import date, timedelta
from itertools import accumulate, pairwise, product

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.tables.questions.analyses import analyses_for, catalog
from planloop_executor.tools.tables.sql import sql
from planloop_runtime.inference.profiles import LARGE
from planloop_runtime.prompts import load_prompt
from tests.support.questions import queried
from tests.support.replies import Replies
from tests.support.steps import call, make_step
from tests.support.tables import ask, engine_for, load

_chance = random.Random(1)
DAYS = [date(2024, 11, 1) + timedelta(n) for n in sorted(_chance.sample(range(120), 60))]
MM = [_chance.randrange(12) for _ in DAYS]
AGE = [_chance.randrange(1, 9) for _ in range(41)]
KG = [*(30 + age + _chance.randrange(9) for age in AGE[2:]), 95, 4]
BEFORE = [kg - _chance.randrange(-3, 5) for kg in KG]
FEED, BREED = _chance.choices(["hay", "oats"], k=41), _chance.choices(["Boer", "Kiko", "Pygmy"], k=41)
GOATS = [list(row) for row in zip(KG, BEFORE, AGE, FEED, BREED, strict=True)]
FILES = {
    "rain.csv": "day,mm\n" + "".join(f"{day},{mm}\n" for day, mm in reversed(list(zip(DAYS, MM, strict=True)))),
    "goats.csv": "kg,kg_before,age,feed,breed\n" + "".join(",".join(map(str, row)) + "\n" for row in GOATS),
}


def t_tails(t, freedom):
    """By Simpson's rule on the density, which is not how the engine does it."""
    scale = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(freedom * math.pi)
    heights = [scale * (1 + (t * n / 2000) ** 2 / freedom) ** (-(freedom + 1) / 2) for n in range(2001)]
    return 1 - 2 * abs(t) / 6000 * (heights[0] + 4 * sum(heights[1::2]) + 2 * sum(heights[2:-1:2]) + heights[-1])


def corr_p(xs, ys):
    r = statistics.correlation(xs, ys)
    return t_tails(r * math.sqrt((len(xs) - 2) / (1 - r * r)), len(xs) - 2)


def expected_rows():
    mean, rain = statistics.fmean, dict(zip(DAYS, MM, strict=True))
    months = Counter()
    for day, mm in rain.items():
        months[f"{day:%Y-%m}"] += mm
    changes = [[month, now, now - then, 100 * (now / then - 1)] for (_, then), (month, now) in pairwise(months.items())]
    running = [[str(day), rain[day], total] for day, total in zip(DAYS, accumulate(MM), strict=True)]
    ordinals = [day.toordinal() for day in DAYS]
    q1, _, q3 = statistics.quantiles(KG, method="inclusive")
    scored = [[*row, (row[0] - mean(KG)) / statistics.stdev(KG)] for row in GOATS]
    hay, oats = ([row[0] for row in GOATS if row[3] == feed] for feed in ("hay", "oats"))
    a, b = (statistics.variance(group) / len(group) for group in (hay, oats))
    freedom = (a + b) ** 2 / (a * a / (len(hay) - 1) + b * b / (len(oats) - 1))
    gains = [now - then for now, then in zip(KG, BEFORE, strict=True)]
    seen = Counter(zip(FEED, BREED, strict=True))
    even = {(f, k): FEED.count(f) * BREED.count(k) / 41 for f, k in product(set(FEED), set(BREED))}
    return {
        "change": [["2024-11", months["2024-11"], None, None], *changes],
        "largest_change": [max(changes, key=lambda row: row[2])[::2]],
        "trend": [[statistics.linear_regression(ordinals, MM).slope, corr_p(ordinals, MM)]],
        "trend_without_dates": [[statistics.linear_regression(AGE, KG).slope, corr_p(AGE, KG)]],
        "running_total": running,
        "threshold": [next(row[::2] for row in running if row[2] >= 100)],
        "moving_average": [[str(end), mean(rain[day] for day in DAYS if 0 <= (end - day).days < 7)] for end in DAYS],
        "outliers": [row for row in GOATS if not q1 - 1.5 * (q3 - q1) <= row[0] <= q3 + 1.5 * (q3 - q1)],
        "deviations": [row for row in scored if abs(row[-1]) > 2],
        "correlation": [[statistics.correlation(KG, AGE), corr_p(KG, AGE)]],
        "regression": [[*statistics.linear_regression(AGE, KG), statistics.correlation(KG, AGE) ** 2]],
        "t_test": [[mean(hay), mean(oats), t_tails((mean(hay) - mean(oats)) / math.sqrt(a + b), freedom)]],
        "paired_t_test": [[mean(gains), t_tails(mean(gains) / statistics.stdev(gains) * math.sqrt(41), 40)]],
        # With two degrees of freedom, the tail is exp(-x/2).
        "chi_squared": [[math.exp(-sum((seen[cell] - n) ** 2 / n for cell, n in even.items()) / 2)]],
    }


def test_every_example_gives_what_python_does(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    engine = engine_for({name[:-4]: {name: tmp_path / name} for name in FILES}, tmp_path)
    expected = expected_rows()
    assert expected.keys() == catalog().keys() and all(expected.values())
    for name, example in catalog().items():
        rows = [[pytest.approx(c) if isinstance(c, float) else c for c in row] for row in expected[name]]
        assert ask(engine, example.sql)[1] == rows, name


def test_p_values_leave_out_blanks_keep_small_digits_and_are_null_without_a_test():
    rows = ["a,u,1,5"] * 90 + ["a,v,2,5"] * 10 + ["b,u,3,5"] * 10 + ["b,v,4,5"] * 90 + ["c,,,5", ",w,9,5"]
    engine = load("\n".join(["g,h,x,same", *rows]))
    tests = "chi_squared_p(g, h), chi_squared_p(g, same), t_test_p(x, g = 'a', g = 'z'), corr_p(x, same), corr_p(x, x)"
    [found] = ask(engine, f"SELECT {tests}, paired_t_test_p(same, 4) FROM t")[1]
    assert found == [pytest.approx(math.erfc(8), rel=1e-6, abs=0), None, None, None, pytest.approx(0), None]
    assert ask(engine, f"SELECT {tests} FROM t WHERE false")[1] == [[None] * 5]
    by_group = "SELECT chi_squared_p(g, h), t_test_p(x, h = 'u', h = 'v') FROM t WHERE g < 'c' GROUP BY g"
    assert ask(engine, by_group)[1] == [[None, None]] * 2


async def test_a_table_of_counts_is_not_taken_for_four_cases(tmp_path):
    step = make_step(tmp_path, {"t.csv": "g,h,n\na,u,30\na,v,20\nb,u,20\nb,v,30\n"})
    with pytest.raises(PlanloopError, match="a row for each case"):
        await call(sql, step, path="t.csv", query="SELECT chi_squared_p(g, h) FROM t")
    found = await call(sql, step, path="t.csv", query="SELECT chi_squared_p(g, h) FROM t, range(n)")
    assert float(found) == pytest.approx(math.erfc(math.sqrt(2)))


@pytest.mark.parametrize(
    ("kind", "shown"), [("Running total.", {"running_total", "threshold"}), ("plain", set()), ("No idea", set())]
)
async def test_a_question_gets_the_examples_of_the_kind_that_the_model_names(tmp_path, kind, shown):
    others = {"which_analysis": kind}
    _, replies, _ = await queried(tmp_path, FILES, "Kumuliert?", "FROM rain", aids=["examples"], others=others)
    assert {name for name, example in catalog().items() if example.sql in replies.questions[0]} == shown


def test_the_model_is_told_of_every_kind():
    told = load_prompt("planloop_executor.tools.tables.questions", "which_analysis").prefix[0].content
    assert [example.kind for example in catalog().values() if example.kind not in told] == []


async def test_a_large_model_is_shown_the_tests_without_a_call():
    replies = Replies("", profile=LARGE)
    assert "t_test_p(" in await analyses_for("Anything", replies.model) and not replies.calls


async def test_a_significance_test_passes_the_checks(tmp_path):
    answer, _, step = await queried(tmp_path, FILES, "t-test of kg, hay against oats", catalog()["t_test"].sql, aids=[])
    figure, verdict = answer.partition("p_value: ")[2].split("\n")
    assert "is not significant" in verdict and float(figure) == pytest.approx(expected_rows()["t_test"][0][2], rel=1e-5)
    assert not step.warnings


async def test_where_the_first_query_fails_the_tables_are_shown_again_as_definitions(tmp_path):
    queries = "SELECT SUM(inches) FROM rain", "SELECT SUM(mm) FROM rain"
    answer, replies, _ = await queried(tmp_path, FILES, "Total mm", *queries, aids=["plain_prompt"], path="rain.csv")
    assert answer == str(sum(MM)) and len(replies.calls[1].messages) == 2
    assert replies.questions[1].startswith("CREATE TABLE rain (day DATE, mm BIGINT);")


async def test_a_small_p_value_is_called_significant_but_not_in_csv(tmp_path):
    query = "SELECT corr_p(kg, kg_before) FROM goats"
    answer, *_ = await queried(tmp_path, FILES, "Related?", query, aids=[])
    as_csv, *_ = await queried(tmp_path, FILES, "Related?", query, aids=[], csv=True)
    assert answer.endswith("so this is significant.") and "significant" not in as_csv


async def test_an_example_takes_the_names_of_the_tables_own_columns(tmp_path):
    files, others = {"t.csv": "Paid On,fare\n2024-01-02,3\n2024-02-02,4\n"}, {"which_analysis": "trend"}
    _, replies, _ = await queried(tmp_path, files, "Trend of fares?", "FROM t", aids=["examples"], others=others)
    assert 'regr_slope(fare, epoch("Paid On") / 86400) AS change_per_day' in replies.questions[0]


async def test_quartiles_that_a_query_forgot_to_join_are_joined(tmp_path):
    whole = catalog()["outliers"].sql
    answer, *_ = await queried(tmp_path, FILES, "Outliers?", whole.replace("goats, q", "goats"), aids=[])
    assert [line.split(",")[0] for line in answer.splitlines()] == ["kg", "95", "4"]


async def test_a_total_that_is_filtered_to_one_of_its_own_groups_is_doubted(tmp_path):
    queries = (f"SELECT feed, COUNT(*){each} AS n FROM goats GROUP BY feed" for each in (" FILTER (feed = 'hay')", ""))
    answer, replies, step = await queried(tmp_path, FILES, "Goats per feed", *queries, aids=[], path="goats.csv")
    assert f"oats,{FEED.count('oats')}" in answer and "needs no FILTER" in replies.questions[1] and not step.warnings
