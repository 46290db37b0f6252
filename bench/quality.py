"""How many items planloop gets right, beside its peers on the same model file.

    python bench/quality.py --data FOLDER --grader grade.py --peers quality.py --model FILE.gguf

Each answer is stored as it arrives, and a second run goes on from there. docs/quality.md describes the comparisons.
"""

import argparse
import asyncio
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from itertools import groupby
from pathlib import Path

from quality_arms import Arm, Comparison, comparisons
from quality_control import random_search
from quality_items import Item
from quality_peers import peers
from quality_product import product
from quality_results import Result, Store, report

from planloop_contracts.base import PlanloopError

Runner = Callable[[Arm, Item], Awaitable[Result]]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--data", type=existing, help="the folder of SET.jsonl files; without it only the generated jobs run")
    add("--grader", type=existing, help="a Python file with correct(item, answer)")
    add("--peers", type=existing, help="a Python file with bare(url, item) and smolagents(url, item)")
    add("--model", type=existing, required=True, help="a GGUF file")
    add("--results", type=Path, default=Path("quality-results"), help="default: %(default)s")
    add("--label", help="what planloop's answers are kept under; default: the commit")
    add("--sets", nargs="+", metavar="NAME", help="default: all")
    add("--arms", nargs="+", metavar="NAME", help="run only the rows whose names start so")
    add("--strategies", nargs="+", default=[], metavar="NAME", help="further rows for the question sets")
    add("--items", type=int, help="default: 20, 10 for game24 and smolagents, and all the generated jobs")
    add("--skip", type=int, default=0, help="items to pass over, so as to tune on others than are reported")
    add("--seed", type=int, default=1, help="of the generated jobs")
    add("--search-tokens", type=int, default=1000, help="what the model may write for a game24 item")
    add("--retries", type=int, default=2, help="further tries at a humaneval item")
    add("--tool-seconds", type=float, default=2, help="how long a bfcl tool takes")
    add("--item-seconds", type=float, default=1800, help="an item that takes longer is wrong")
    add("--at-once", type=int, default=1, help="items to run together; their seconds are then not comparable")
    add("--report", action="store_true", help="run nothing, and print the table of what is stored")
    options = parser.parse_args()
    if options.data and not options.grader:
        parser.error("--data needs --grader")
    if options.at_once < 1:
        parser.error("--at-once must be at least 1")
    options.label = options.label or commit() or parser.error("this is no git checkout, so give --label")
    options.results = options.results.absolute()
    return options


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no {text}")
    return Path(text).absolute()


def commit() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    with suppress(OSError):
        return subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip()
    return ""


async def run_all(chosen: list[Comparison], store: Store, options: argparse.Namespace) -> None:
    """Only one copy of the model runs at a time, so the arms go in groups that share a server or a stack."""
    work = [
        (comparison, arm)
        for comparison in chosen
        for arm in comparison.arms
        if store.missing(comparison, arm) and (not options.arms or arm.name.startswith(tuple(options.arms)))
    ]

    def rig(pair: tuple[Comparison, Arm]) -> tuple[str, tuple[str, ...]]:
        return pair[1].runs_on, pair[1].switched_off

    for (runs_on, switched_off), group in groupby(sorted(work, key=rig), key=rig):
        async with AsyncExitStack() as running:
            run: Runner = random_search
            if runs_on == "planloop":
                run = await running.enter_async_context(product(options, store.ours, switched_off))
            elif runs_on == "peer":
                run = await running.enter_async_context(peers(options))
            for comparison, arm in group:
                await run_arm(run, comparison, arm, store, options.at_once)


async def run_arm(run: Runner, comparison: Comparison, arm: Arm, store: Store, at_once: int) -> None:
    # Every task sees an item's tools, and an item learns from those before it.
    alone = arm.project or any(item.tools for item in arm.items)
    slots = asyncio.Semaphore(count := 1 if alone else at_once)

    async def one(item: Item) -> None:
        async with slots:
            result = await run(arm, item)
        result.timed_alone = count == 1
        store.add(comparison, arm, item, result)
        verdict, said = "right" if result.right else "WRONG", result.answer or result.error
        print(f"{item.id}, {arm.name}: {verdict}, {result.seconds:.0f} s, {said!r:.100}", file=sys.stderr, flush=True)

    await asyncio.gather(*map(one, store.missing(comparison, arm)))


def main() -> None:
    options = parse_options()
    store = Store(options.results / options.model.stem, options.label)
    chosen: list[Comparison] = []
    try:
        chosen = comparisons(options)
        if not options.report:
            asyncio.run(run_all(chosen, store, options))
    except PlanloopError as error:
        sys.exit(error.message)
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
    print(f"planloop {options.label} on {options.model.name}\n\n{report(chosen, store)}")


if __name__ == "__main__":
    main()
