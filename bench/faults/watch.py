"""Drops invoices into a watched folder, kills the whole stack meanwhile, and counts the sheet's rows.

    python -m bench.faults.watch [--files 300] [--kills 2] [--host-kills 0] [--sheet invoices.xlsx] [--seed 1]

The recipe is `extract_table` on a scripted model. The watch appends each invoice's row and moves its file. A kill is a
SIGKILL to every process of the stack, Postgres and NATS too, or to the host alone. The kills are spread evenly over the
files. Every other one comes just as a file has moved, which is inside a write-back, and the rest at a random time.
"""

import argparse
import asyncio
import csv
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import openpyxl
import psutil

from planloop import Plan, connect
from planloop._stack.layout import Layout
from planloop._stack.state import read_state
from tests.support.scripted_model import ScriptedModel
from tests.support.stack import Stack

FAULTS = ("missing", "twice", "wrong", "not_moved", "stray_files", "failed_runs")
_ARGUMENTS = {"path": "{{inputs.file}}", "columns": ["number", "total"], "types": {"number": "text", "total": "number"}}
_RECIPE = Plan.model_validate({"steps": [{"id": "read", "tool": "extract_table", "args": _ARGUMENTS}]})
_STALLED_SECONDS = 120


def reply(request: dict[str, Any]) -> str:
    found = re.search(r"Invoice (INV-\d+).*Total ([\d.]+)", request["messages"][-1]["content"], re.S)
    return json.dumps({"number": found[1], "total": found[2]} if found else {"number": "text"})


async def drop(inbox: Path, totals: dict[str, float]) -> None:
    """In turn: at once, under a browser's temporary name, and in two pieces."""
    for index, (number, total) in enumerate(totals.items()):
        text, path = f"Harbour Supplies\nInvoice {number}\nTotal {total:.2f}\n", inbox / f"{number}.txt"
        with (written := path.with_suffix(".crdownload") if index % 3 == 1 else path).open("w") as file:
            file.write(text[:30])
            if index % 3 == 2:
                file.flush()
                await asyncio.sleep(0.3)
            file.write(text[30:])
        written.rename(path)


def kill(stack: Stack, whole: bool) -> None:
    state = read_state(Layout(stack.home))
    assert state, "the stack is not running"
    first = psutil.Process(state.pid if whole else state.services["host"])
    victims = [first, *first.children(recursive=True)] if whole else [first]
    # All are frozen first, so that none sees another die and tidies up.
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in victims:
            with suppress(psutil.NoSuchProcess):
                act(process)
    psutil.wait_procs(victims, timeout=10)


async def await_moved(done: Path, count: int) -> bool:
    """Gives up when no file has moved for a long time."""
    seen, since = 0, time.monotonic()
    while (moved := len(list(done.glob("*.txt")))) < count:
        if moved > seen:
            seen, since = moved, time.monotonic()
        if time.monotonic() - since > _STALLED_SECONDS:
            return False
        await asyncio.sleep(0.02)
    return True


def rows_in(sheet: Path) -> list[tuple[str, float]]:
    if not sheet.exists():
        return []
    if sheet.suffix == ".csv":
        header, *rows = csv.reader(sheet.read_text().splitlines())
    else:
        header, *rows = openpyxl.load_workbook(sheet).active.values
    return [(row[header.index("number")], float(row[header.index("total")])) for row in rows]


async def measure(options: argparse.Namespace, stack: Stack, books: Path) -> dict[str, Any]:
    chance, inbox, done = random.Random(options.seed), books / "inbox", books / "done"
    totals = {f"INV-{1000 + number}": chance.randrange(100, 99_999) / 100 for number in range(options.files)}
    inbox.mkdir(parents=True)
    async with connect(stack.home) as client:
        await client.plans.approve("invoices", (await client.plans.save("invoices", _RECIPE)).version)
        await client.triggers.watch("invoices", "inbox", books, append=options.sheet, move="done")
    started, dropping = time.monotonic(), asyncio.create_task(drop(inbox, totals))
    kills, restart_seconds, with_files_left = [True] * options.kills + [False] * options.host_kills, 0.0, 0
    chance.shuffle(kills)
    for index, whole in enumerate(kills):
        if index % 2:
            await asyncio.sleep(chance.uniform(1, 5))
        else:
            moved = len(list(done.glob("*.txt")))
            await await_moved(done, min(max(options.files * index // len(kills), moved + 1), options.files))
        kill(stack, whole)
        killed_at = time.monotonic()
        with_files_left += len(rows_in(books / options.sheet)) < options.files
        await asyncio.to_thread(stack.up)
        restart_seconds += time.monotonic() - killed_at
    await dropping
    await await_moved(done, options.files)
    async with connect(stack.home) as client:
        with suppress(TimeoutError):
            async with asyncio.timeout(_STALLED_SECONDS):
                while (await client.triggers.all())[0].under_way:
                    await asyncio.sleep(0.2)
        seconds, runs = time.monotonic() - started, await client.triggers.runs("invoices", 100_000)
    rows = rows_in(books / options.sheet)
    times = Counter(number for number, _ in rows)
    expected = {options.sheet, *(f"done/{number}.txt" for number in totals)}
    present = {path.relative_to(books).as_posix() for path in books.rglob("*") if path.is_file()}
    return {
        "files": options.files,
        "rows": len(rows),
        "kills": len(kills),
        "kills_with_rows_to_come": with_files_left,
        "missing": len(totals.keys() - times.keys()),
        "twice": len(rows) - len(times),
        "wrong": sum(totals.get(number) != total for number, total in rows),
        "not_moved": len(expected - present - {options.sheet}),
        "stray_files": len(present - expected),
        "failed_runs": sum(run.state == "failed" for run in runs),
        "runs": len(runs),
        "deliveries": len({run.delivery for run in runs if run.delivery}),
        "seconds": round(seconds),
        "seconds_restarting": round(restart_seconds),
        "seconds_a_file": round((seconds - restart_seconds) / options.files, 2),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=300)
    parser.add_argument("--kills", type=int, default=2, help="of the whole stack")
    parser.add_argument("--host-kills", type=int, default=0)
    parser.add_argument("--sheet", default="invoices.xlsx", help="a .csv or .xlsx file's name")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder, which keeps the home and the files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="planloop-watch-") as scratch, ScriptedModel(reply) as model:
        place = options.keep or Path(scratch)
        with Stack(
            place / "home", {"executors": [{"backend": "openai", "url": model.url}], "audit_cron": "off"}
        ) as stack:
            report = asyncio.run(measure(options, stack, place / "books"))
    for name, value in report.items():
        print(f"{name.replace('_', ' '):26}{value:8}")
    return int(any(report[name] for name in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
