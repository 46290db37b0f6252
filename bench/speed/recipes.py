"""Twenty checked jobs as recipes: on new data, and on data with a column renamed or retyped.

    python -m bench.speed.recipes

The tasks come from a scripted model that writes the right plan and the right SQL, so this measures recipes, and says
nothing of how often a real model is right. Each job is checked against Python before it is saved, and so is each run.
"""

import argparse
import asyncio
import csv
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import planloop
from tests.support.recipes import teacher
from tests.support.running import step
from tests.support.scripted_model import ScriptedModel
from tests.support.stack import Stack

Rows = list[dict[str, Any]]
_FILE, _OUTPUT, _ROWS = "orders.csv", "out.csv", 200
_MANAGERS = {"North": "Ada", "South": "Ben", "East": "Cem", "West": "Dia"}


@dataclass(frozen=True)
class Job:
    words: str
    sql: str
    column: str
    """One that it needs, to be renamed or retyped."""
    right: Callable[[Rows], object]
    """The answer, or the rows of the file that it writes."""
    kind: str = "tell"


def _total(rows: Rows, **where: str) -> int:
    return sum(row["amount"] for row in rows if where.items() <= row.items())


def _by(rows: Rows, column: str) -> list[list[Any]]:
    return [[key, _total(rows, **{column: key})] for key in sorted({row[column] for row in rows})]


def _cells(rows: Rows) -> list[list[Any]]:
    return [list(row.values()) for row in rows]


# fmt: off
JOBS = [
    Job("the total amount", "SELECT sum(amount) FROM orders", "amount", _total),
    Job("the total for North", "SELECT sum(amount) FROM orders WHERE region = 'North'", "region",
        lambda rows: _total(rows, region="North")),
    Job("the number of open orders", "SELECT count(*) FROM orders WHERE status = 'open'", "status",
        lambda rows: sum(row["status"] == "open" for row in rows)),
    Job("the total without void orders", "SELECT sum(amount) FROM orders WHERE status <> 'void'", "status",
        lambda rows: _total(rows) - _total(rows, status="void")),
    Job("the number of orders over 500", "SELECT count(*) FROM orders WHERE amount > 500", "amount",
        lambda rows: sum(row["amount"] > 500 for row in rows)),
    Job("the largest amount", "SELECT max(amount) FROM orders", "amount", lambda rows: max(r["amount"] for r in rows)),
    Job("the latest day", "SELECT max(day) FROM orders", "day", lambda rows: max(row["day"] for row in rows)),
    Job("the total for March 2024", "SELECT sum(amount) FROM orders WHERE day BETWEEN '2024-03-01' AND '2024-03-31'",
        "day", lambda rows: _total([row for row in rows if row["day"].startswith("2024-03")])),
    Job("the best region", "SELECT region FROM orders GROUP BY 1 ORDER BY sum(amount) DESC LIMIT 1", "region",
        lambda rows: max(_by(rows, "region"), key=lambda pair: pair[1])[0]),
    Job("the number of customers", "SELECT count(DISTINCT customer) FROM orders", "customer",
        lambda rows: len({row["customer"] for row in rows})),
    Job("the total for green teas", "SELECT sum(amount) FROM orders WHERE item ILIKE '%green%'", "item",
        lambda rows: _total(rows, item="green tea")),
    Job("the total under Ben", "SELECT sum(amount) FROM orders JOIN regions USING (region) WHERE manager = 'Ben'",
        "region", lambda rows: _total(rows, region="South")),
    Job("the number of orders above the mean",
        "SELECT count(*) FROM orders WHERE amount > (SELECT avg(amount) FROM orders)", "amount",
        lambda rows: sum(row["amount"] > _total(rows) / len(rows) for row in rows)),
    Job("totals by region", "SELECT region, sum(amount) AS total FROM orders GROUP BY 1 ORDER BY 1", "amount",
        lambda rows: _by(rows, "region"), "save"),
    Job("the open orders", "SELECT * FROM orders WHERE status = 'open' ORDER BY id", "status",
        lambda rows: _cells([row for row in rows if row["status"] == "open"]), "save"),
    Job("the 5 largest amounts", "SELECT id, amount FROM orders ORDER BY amount DESC, id LIMIT 5", "amount",
        lambda rows: [[r["id"], r["amount"]] for r in sorted(rows, key=lambda r: -r["amount"])[:5]], "save"),
    Job("totals by item", "SELECT item, sum(amount) AS total FROM orders GROUP BY 1 ORDER BY 1", "item",
        lambda rows: _by(rows, "item"), "chart"),
    Job("delete the void orders", "DELETE FROM orders WHERE status = 'void'", "status",
        lambda rows: _cells([row for row in rows if row["status"] != "void"]), "change"),
    Job("add 10 to each amount for jam", "UPDATE orders SET amount = amount + 10 WHERE item = 'jam'", "amount",
        lambda rows: _cells([row | {"amount": row["amount"] + 10 * (row["item"] == "jam")} for row in rows]), "change"),
    Job("sort by amount", "CREATE OR REPLACE TABLE orders AS SELECT * FROM orders ORDER BY amount, id", "amount",
        lambda rows: _cells(sorted(rows, key=lambda row: row["amount"])), "change"),
]
# fmt: on


def orders(seed: int) -> Rows:
    dice = random.Random(seed)
    return [
        {
            "id": number,
            "day": f"2024-{dice.randint(1, 6):02}-{dice.randint(1, 28):02}",
            "region": dice.choice(list(_MANAGERS)),
            "customer": f"Shop {dice.randint(1, 90)}",
            "item": dice.choice(["green tea", "black tea", "jam", "oil"]),
            "status": dice.choice(["open", "paid", "void"]),
            "amount": dice.randint(5, 1500),
        }
        for number in range(1, _ROWS + 1)
    ]


def renamed(rows: Rows, column: str) -> Rows:
    return [{f"new {name}" if name == column else name: value for name, value in row.items()} for row in rows]


def retyped(rows: Rows, column: str) -> Rows:
    """Numbers and dates become text, and text becomes numbers."""
    values = sorted({row[column] for row in rows})
    is_text = isinstance(values[0], str) and column != "day"
    return [row | {column: values.index(row[column]) if is_text else f"about {row[column]}"} for row in rows]


def folder_with(root: Path, rows: Rows) -> Path:
    folder = Path(tempfile.mkdtemp(dir=root))
    regions = [{"region": region, "manager": manager} for region, manager in _MANAGERS.items()]
    for name, records in ((_FILE, rows), ("regions.csv", regions)):
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([list(records[0]), *_cells(records)])
    return folder


def turn_of(job: Job) -> list[dict[str, Any]]:
    if job.kind == "change":
        return [step("c", "change_table", path=_FILE, request=job.words)]
    steps = [step("q", "query_table", path=_FILE, question=job.words)]
    steps += [step("s", "save_table", path=_OUTPUT, table="{{q}}")] * (job.kind != "tell")
    return steps + [step("d", "draw_chart", path="out.svg", table="{{q}}")] * (job.kind == "chart")


def is_right(job: Job, task: planloop.Task, folder: Path, rows: Rows) -> bool:
    right: Any = job.right(rows)
    if task.outcome != "done" or job.kind == "tell":
        return task.outcome == "done" and task.answer == str(right)
    with (folder / (_FILE if job.kind == "change" else _OUTPUT)).open(newline="") as file:
        written = list(csv.reader(file))[1:]
    is_drawn = job.kind != "chart" or all(label in (folder / "out.svg").read_text() for label, _ in right)
    return is_drawn and written == [list(map(str, row)) for row in right]


async def measure(client: planloop.Client, model: ScriptedModel, root: Path, jobs: list[Job]) -> bool:
    for number, job in enumerate(jobs):
        model.reply = teacher(turn_of(job), sql={job.words: job.sql})
        folder = folder_with(root, rows := orders(number))
        task = await client.run(planloop.Goal(goal=f"{_FILE}: {job.words}", project=str(folder)), folder, yes=True)
        assert is_right(job, task, folder, rows), f"{job.words}: {task.error or task.answer}"
        await client.plans.save_from(f"job{number}", task.id)

    async def run(number: int, rows: Rows, change: Callable[[Rows, str], Rows] | None = None) -> tuple[str, float]:
        job = jobs[number]
        folder = folder_with(root, change(rows, job.column) if change else rows)
        before, started = {path: path.read_bytes() for path in folder.iterdir()}, time.perf_counter()
        task = await client.run(planloop.Goal(goal=job.words, plan=f"job{number}"), folder, yes=True)
        seconds = time.perf_counter() - started
        is_untouched = before == {path: path.read_bytes() for path in folder.iterdir()}
        if task.error and task.error.code == "data_changed" and is_untouched:
            return "stopped", seconds
        if await client.calls(task.id) or not is_right(job, task, folder, rows):
            print(f"Wrong, or a model was asked: {job.words}: {task.error or task.answer}")
            return "wrong", seconds
        return "right", seconds

    runs = [await run(number, orders(100 + number)) for number in range(len(jobs))]
    verdicts, times = Counter(verdict for verdict, _ in runs), [seconds for _, seconds in runs]
    print(f"The tasks came from a scripted model. On new data of {_ROWS} rows, with no model call: {dict(verdicts)}")
    print(
        f"Median {statistics.median(times):.2f} s, longest {max(times):.2f} s, {sum(t <= 2 for t in times)} within 2 s"
    )
    is_met = verdicts["right"] == len(jobs)
    for change in (renamed, retyped):
        runs = await asyncio.gather(*(run(number, orders(200 + number), change) for number in range(len(jobs))))
        verdicts = Counter(verdict for verdict, _ in runs)
        print(f"With a column {change.__name__}: {dict(verdicts)}")
        is_met &= not verdicts["wrong"]
    return is_met


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=len(JOBS), help="only the last so many")
    jobs = JOBS[-parser.parse_args().jobs :]
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel(teacher()) as model:
        config = {"executors": [{"backend": "openai", "url": model.url}], "audit_cron": "off", "memory": []}
        with Stack(Path(scratch, "home"), config) as stack:
            async with planloop.connect(stack.home) as client:
                is_met = await measure(client, model, Path(scratch), jobs)
    raise SystemExit(0 if is_met else 1)


if __name__ == "__main__":
    asyncio.run(main())
