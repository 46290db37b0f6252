"""The examples of agents and tools on a real model, five times each on varied inputs, and invoices into a table.

python -m bench.quality.examples    # --help lists the options; docs/measurements.md says what counts as right
"""

import argparse
import asyncio
import csv
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from random import Random

from bench.quality.invoices import invoice
from bench.quality.jobs.facts import holds
from planloop import Client, Goal, Task, connect
from tests.support import documents
from tests.support.projects import EXAMPLES, index_pages, repository
from tests.support.running import own_executor
from tests.support.sites import LISTED, Site
from tests.support.stack import Stack

Runs = AsyncIterator[tuple[bool, Task]]
_FAULTS = {
    "boiler": "loses pressure overnight",
    "lift": "stops between floors",
    "roof": "leaks above the stairs",
    "gate": "no longer locks",
    "freezer": "is too warm",
    "alarm": "goes off for no reason",
    "van": "has worn brakes",
}
_REPORTS = (
    "Write a short report on the problems in these documents to report.md",
    "Go through the inspection documents, and save a brief report on what needs repair as report.md",
    "Summarise every fault in the documents, with its cost, in report.md",
    "I need report.md: a short account of what is broken, from these documents",
    "Read the documents and write a report to report.md on what the inspections found",
)
_LOANS = (
    ("Who has borrowed Moby-Dick?", "Noor"),
    ("Lend Persuasion to Ada", "lent to Ada"),
    ("Is the book Middlemarch on the shelf?", "on the shelf"),
    ("Tomas would like to borrow Middlemarch. Please lend it to him.", "lent to Tomas"),
    ("Look up Persuasion in the library", "Ada"),
)
_ENTRIES = (
    ("Add to my journal that I ran 5 km today", "5 km"),
    ("Put this line in the journal: Called the dentist", "dentist"),
    ("Note in the journal that the boiler was serviced", "boiler"),
    ("Work out 17 * 23 and add the result to the journal", "391"),
    ("Journal: planted tomatoes and beans", "tomatoes"),
)
_SOUND = ("versions.py", "max(stable, default", "max(stable, key=Version, default")
_BUGS = (
    ("versions.py", "key=Version, ", ""),
    ("versions.py", "return not Version", "return Version"),
    ("versions.py", ") < Version", ") <= Version"),
    ("report.py", "available.get(name, [])", "available[name]"),
    ("report.py", "is_behind(version, latest)", "is_behind(latest, version)"),
)


@dataclass(frozen=True)
class Rig:
    client: Client
    stack: Stack
    folder: Path
    index_url: str
    random: Random

    async def run(self, goal: str, workspace: Path | None = None, **terms: object) -> Task:
        """Each in a project of its own, so that none learns from another."""
        project = str(self.random.random())
        return await self.client.run(Goal(goal=goal, project=project, **terms), workspace, yes=True)


async def team(rig: Rig) -> Runs:
    await rig.client.agents.apply(EXAMPLES / "team" / "agents.yaml")
    writers = {".pdf": documents.pdf, ".docx": documents.word, ".md": lambda lines: "\n".join(lines).encode()}
    for number, goal in enumerate(_REPORTS):
        (folder := rig.folder / f"team{number}").mkdir()
        things = rig.random.sample(list(_FAULTS), len(writers))
        costs = rig.random.sample(range(100, 1000, 10), len(things))
        for thing, cost, (suffix, write) in zip(things, costs, writers.items(), strict=True):
            lines = [f"Inspection of the {thing}", f"It {_FAULTS[thing]}.", f"The repair would cost {cost} euros."]
            (folder / f"{thing}{suffix}").write_bytes(write(lines))
        task = await rig.run(goal, folder, team="desk")
        report = (folder / "report.md").read_text().lower() if (folder / "report.md").exists() else ""
        workers = {(await rig.client.get(step.child)).agent for step in task.steps if step.child}
        is_whole = all(
            thing in report and (_FAULTS[thing].split()[-1] in report or str(cost) in report)
            for thing, cost in zip(things, costs, strict=True)
        )
        figures = set(map(int, re.findall(r"\d\d+", report.replace(",", ""))))
        yield len(workers) == 2 and is_whole and figures <= {*costs, sum(costs)}, task


async def mcp(rig: Rig) -> Runs:
    for goal, wanted in _LOANS:
        task = await rig.run(goal)
        results = [step.result or "" for step in task.steps if (step.tool or "").startswith("library_")]
        yield task.status == "completed" and wanted in " ".join(results) and wanted.split()[-1] in task.answer, task


async def function(rig: Rig) -> Runs:
    journal = Path("journal.txt")
    with own_executor(rig.stack, EXAMPLES / "own_tool.py"):
        for goal, wanted in _ENTRIES:
            journal.write_text("")
            task = await rig.run(goal)
            lines = journal.read_text().splitlines()
            yield task.status == "completed" and len(lines) == 1 and wanted in lines[0].lower(), task


async def repair(rig: Rig) -> Runs:
    for number, bug in enumerate(_BUGS):
        folder = repository(rig.folder / f"repair{number}", rig.index_url)
        for name, old, new in (_SOUND, bug):
            file = folder / "releases" / name
            file.write_text(file.read_text().replace(old, new))
        task = await rig.run("Fix the bug that makes the tests fail", folder, read_only=["tests/"])
        tests = [sys.executable, "-B", "-m", "unittest", "discover", "-s", "tests"]
        yield (await asyncio.to_thread(subprocess.run, tests, cwd=folder, capture_output=True)).returncode == 0, task


async def invoices(rig: Rig) -> Runs:
    """Each field of each invoice counts as one run."""
    (folder := rig.folder / "books" / "invoices").mkdir(parents=True)
    made = [invoice(rig.random, index) for index in range(30)]
    for name, data, _ in made:
        (folder / name).write_bytes(data)
    goal = "Put the vendor, invoice number, invoice date and total of each invoice in invoices.csv"
    task, table = await rig.run(goal, folder.parent), folder.with_suffix(".csv")
    rows = {Path(row[0]).name: row[1:] for row in csv.reader(table.read_text().splitlines())} if table.exists() else {}
    for name, _, fields in made:
        for cell, (field, wanted) in zip([*rows.get(name, ()), *[""] * len(fields)], fields.items(), strict=False):
            if not (right := cell == wanted if isinstance(wanted, str) else holds(cell, wanted)):
                print(f"{name}: {field} is {wanted}, not {cell!r}", file=sys.stderr)
            yield right, task


SETS = {each.__name__: each for each in (team, mcp, function, repair, invoices)}


async def measure(stack: Stack, folder: Path, index_url: str, options: argparse.Namespace) -> None:
    print("| Example | Right | Seconds in all |\n|---|---|---|")
    async with connect(stack.home) as client:
        for name in options.sets:
            started, verdicts, told = time.monotonic(), [], set()
            async for right, task in SETS[name](
                Rig(client, stack, folder, index_url, Random(f"{options.seed} {name}"))
            ):
                verdicts.append(right)
                if task.id not in told:
                    print(
                        f"{task.id} {'right' if right else 'WRONG'}: {task.answer or task.error!r:.300}",
                        file=sys.stderr,
                    )
                told.add(task.id)
            print(f"| {name} | {sum(verdicts)} of {len(verdicts)} | {time.monotonic() - started:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="smollm3-3b", help="a catalog name or a .gguf file")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--home", type=Path, help="a folder to keep the stack's home in, for `planloop show`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Site(index_pages()) as index:
        library = {"command": sys.executable, "args": [str(EXAMPLES / "library" / "server.py")]}
        config = {
            "executors": [{"backend": "llamacpp", "model": options.model}],
            "mcp_servers": {"library": library},
            "egress_allow": [f"{LISTED}:{index.port}"],
            "egress_private": [f"{LISTED}:{index.port}"],
        }
        with Stack((options.home or Path(scratch, "home")).absolute(), config) as stack, chdir(scratch):
            asyncio.run(measure(stack, Path(scratch), index.url, options))


if __name__ == "__main__":
    main()
