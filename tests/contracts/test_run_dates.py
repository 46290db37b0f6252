from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import Limits
from planloop_contracts.plan import parse_plan
from planloop_contracts.run_dates import run_dates, with_run_dates
from planloop_contracts.tools import ToolSpec
from planloop_contracts.validation import validate_plan

ECHO = {"echo": ToolSpec(name="echo", description="", parameters={"properties": {"text": {"type": "string"}}})}


@pytest.mark.parametrize(
    ("moment", "template", "filled"),
    [
        ("2027-01-01T00:30+09:00", "{{run:date}} {{run:yesterday}} {{run:time}}", "2027-01-01 2026-12-31 003000"),
        ("2027-01-01", "{{run:week}} {{run:week_start}} {{run:last_week}}", "2026-W53 2026-12-28 2026-W52"),
        ("2027-01-01", "{{run:last_month}} {{run:last_quarter}} {{run:last_year}}", "2026-12 2026-Q4 2026"),
        ("2024-03-31", "{{run:last_month_start}}..{{ run:last_month_end }}", "2024-02-01..2024-02-29"),
        ("2024-03-31", r"{{run:quarter}} {{run:quarter_end}} \{{run:date}}", "2024-Q1 2024-03-31 {{run:date}}"),
    ],
)
def test_the_dates_follow_the_runs_own_clock(moment, template, filled):
    assert with_run_dates(template, datetime.fromisoformat(moment)) == filled


@settings(derandomize=True, max_examples=60)
@given(st.datetimes(datetime(1900, 1, 1), datetime(2999, 12, 31)))
def test_periods_hold_their_day_and_leave_no_gap(moment):
    dates = run_dates(moment)
    for kind in ("week", "month", "quarter", "year"):
        start, end = (date.fromisoformat(dates[f"run:{kind}_{edge}"]) for edge in ("start", "end"))
        assert start <= moment.date() <= end
        assert dates[f"run:last_{kind}_end"] == str(start - timedelta(days=1))
        following = run_dates(datetime.fromisoformat(str(end + timedelta(days=1))))
        assert following[f"run:last_{kind}"] == dates[f"run:{kind}"]


def test_a_step_may_be_called_run_and_a_misspelled_date_is_refused():
    def plan(text):
        steps = [("run", "{{run:date}}"), ("b", text)]
        return parse_plan({"steps": [{"id": name, "tool": "echo", "args": {"text": text}} for name, text in steps]})

    assert plan("{{run.date}}").dependencies() == {"run": [], "b": ["run"]}
    validate_plan(plan("{{run:month}}"), ECHO, (), Limits())
    with pytest.raises(PlanloopError, match=r"\{\{run:mnth\}\} is not one of the run's dates .*last_month"):
        validate_plan(plan("{{run:mnth}}"), ECHO, (), Limits())
