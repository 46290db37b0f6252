"""Whether confirmed queries help with other questions on the same database.

    python -m bench.quality.learning --model smollm3-3b --eval FOLDER

Each database's questions are split in two halves, and each half is asked in a project where the right queries for the
other were rated good. It takes the options of bench.quality, and the same command goes on where it stopped.
"""

import argparse
import asyncio
import copy
import json
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import sqlglot
from sqlglot import exp

import planloop
from bench.quality.__main__ import chosen_items, parse_options, run_items
from bench.quality.data import Item
from bench.quality.report import comparison, report
from bench.quality.results import Run, Score
from bench.quality.scorer import is_right
from bench.quality.solver.product import product
from tests.support.scripted_model import ScriptedModel, wanted_fields

_EXAMPLE = "\nEarlier question: "


def halves(items: list[Item]) -> tuple[list[Item], list[Item]]:
    """Every item twice: in the project that it teaches, and in the one where it is asked."""
    by_database: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        by_database[item.cluster].append(item)
    places = {item.key: n for group in by_database.values() if len(group) > 1 for n, item in enumerate(group)}
    taught, asked = (
        [
            replace(item, project=f"{item.cluster}-{(places[item.key] + side) % 2}")
            for item in items
            if item.key in places
        ]
        for side in (0, 1)
    )
    return taught, asked


def right_query(item: Item) -> str:
    """The item's own, which is for SQLite. There, a name in double quotes that no column has is a text."""
    tree = sqlglot.parse_one(item.row["meta"]["sql"], dialect="sqlite")
    for column in list(tree.find_all(exp.Column)):
        if not column.table and column.this.args.get("quoted"):
            column.replace(exp.Literal.string(column.name))
    for order in tree.find_all(exp.Ordered):
        order.set("nulls_first", False)
    return tree.sql("duckdb")


def _teacher_reply(query: str, request: dict[str, Any]) -> str:
    """The query, and to the tool's closed questions about it, that it fits."""
    if fields := wanted_fields(request):
        return json.dumps({"asks": "it", "from": fields["from"]["enum"][0]})
    return "yes" if "SELECT" not in request["messages"][0]["content"] else query


async def _teach(items: list[Item], taught: Run, asked: Run, options: argparse.Namespace) -> None:
    """A stand-in model writes each right query, in the home of the later run. A right answer is then rated good."""
    with ScriptedModel(lambda _: "ready", models=("teacher",)) as teacher:
        options = copy.copy(options)
        options.model, options.url, options.window, options.replies = "teacher", teacher.url, None, None
        async with product(options, asked) as solve, planloop.connect(asked.folder / "home") as client:
            for item in items:
                if options.stop_at is not None and time.monotonic() > options.stop_at:
                    raise asyncio.CancelledError
                teacher.reply = partial(_teacher_reply, right_query(item))
                with item.workspace() as workspace:
                    attempt = await solve(item, workspace)
                    right = is_right(item, attempt, workspace)
                assert attempt.task
                await (client.rate(attempt.task, good=True) if right else client.delete(attempt.task))
                taught.add(item, Score(right, attempt.warned), {"goal": item.goal, "error": attempt.error})


def _summary(items: list[Item], to_teach: list[Item], taught: Run, plain: Run, helped: Run) -> str:
    confirmed = sum(score.right for score in taught.scores(to_teach).values())
    rows = helped.rows(items).values()
    shown = sum(any(_EXAMPLE in call["message"] for call in row["attempt"]["calls"]) for row in rows)
    counts = f"{confirmed} of {len(to_teach)} queries were confirmed. {shown} of {len(rows)} questions got examples."
    return "\n\n".join([report(items, plain), report(items, helped), comparison(items, helped, plain), counts])


def main(arguments: list[str]) -> None:
    options = parse_options(["--tool", "query_table", "--sets", "spider", *arguments])
    if options.sealed or options.solver != "planloop":
        raise planloop.PlanloopError("bad_input", "this measures planloop itself, on work items")
    # A slice limits what is asked. Each question still has the whole other half of its database to learn from.
    to_teach, asked = halves(chosen_items(argparse.Namespace(**vars(options) | {"items": None, "skip": 0, "ids": []})))
    chosen = {item.key for item in chosen_items(options)}
    asked = [item for item in asked if item.key in chosen]
    to_teach = [item for item in to_teach if item.project in {each.project for each in asked}]
    runs = options.folder / "runs"
    taught, plain, helped = (Run(runs, f"{options.label}-{name}") for name in ("taught", "plain", "examples"))
    try:
        if not options.report:
            for run in (taught, plain, helped):
                run.keep_to({name: getattr(options, name) for name in ("config", "goal", "plan")})
            if missing := _missing(to_teach, taught):
                asyncio.run(_teach(missing, taught, helped, options))
            for run, items in ((plain, [replace(item, project=None) for item in asked]), (helped, asked)):
                if missing := _missing(items, run):
                    asyncio.run(run_items(missing, run, options))
    except (KeyboardInterrupt, asyncio.CancelledError):
        print("Stopped. The same command goes on from here.", file=sys.stderr)
    finally:
        print(_summary(asked, to_teach, taught, plain, helped))


def _missing(items: list[Item], run: Run) -> list[Item]:
    done = run.scores(items)
    return [item for item in items if item.key not in done]


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except planloop.PlanloopError as error:
        sys.exit(error.message)
