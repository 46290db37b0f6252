"""How many items planloop gets right.

    python -m bench.quality --model smollm3-3b --eval FOLDER --items 2

Each result is stored as it arrives, and the same command goes on from there. See docs/development/quality.md.
"""

import argparse
import asyncio
import json
import signal
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

import yaml

import planloop
from bench.quality import scorer
from bench.quality.data import Evaluation, Item, digest, select
from bench.quality.failures import failures, written
from bench.quality.plans import Steps, one_step
from bench.quality.report import comparison, report
from bench.quality.results import Attempt, Run, Score
from bench.quality.solver.dice import dice
from bench.quality.solver.peers import peer
from bench.quality.solver.product import product
from bench.quality.solver.servers import SERVERS

_SOLVERS = {"planloop": product, "bare": peer, "smolagents": peer, "dice": dice}
_PRODUCT_FOLDERS = ("client", "contracts", "libs", "services")
_OPTIONS_OF_A_RUN = ("config", "goal", "plan", "args", "goals_digest", "tool_seconds", "include")


def parse_options(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.quality", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument_group("the items").add_argument
    add("--eval", type=_existing, metavar="FOLDER", help="holds grade.py and data/; without it, only generated jobs")
    add("--sets", nargs="+", default=["*"], metavar="NAME", help="names, or patterns such as 'jobs-*'; default: all")
    add("--items", type=_count, metavar="N", help="the first N of each set; default: all")
    add("--skip", type=_count, default=0, metavar="N", help="pass over the first N of each set")
    add("--ids", nargs="+", default=[], metavar="ID", help="only these work items")
    add("--goals", type=_existing, metavar="FILE", help="JSON of id to goal: only those work items, in those words")
    add("--sealed", action="store_true", help="the sealed items in place of the work items, for scores only")
    add("--seed", type=int, default=1, help="of the generated jobs")
    add = parser.add_argument_group("who answers").add_argument
    add("--model", required=True, help="a name in the catalog or a GGUF file; with --url, that server's name for it")
    add("--url", help="of an OpenAI-compatible server, in place of the llamacpp backend")
    add("--server", choices=SERVERS, help="start it on the model's file, in place of the llamacpp backend")
    add("--window", type=_count, metavar="TOKENS", help="of --server, or at --url if that server does not say")
    add("--solver", choices=_SOLVERS, default="planloop", help="default: %(default)s")
    add("--peers", type=_existing, metavar="FILE", help="the script with the bare model and smolagents")
    add("--config", type=_mapping, default={}, metavar="YAML", help="settings, such as '{reflexion: false}'")
    add("--goal", type=_mapping, default={}, metavar="YAML", help="fields of each goal, such as '{strategy: react}'")
    add("--variants", type=_mapping, nargs="+", default=[], metavar="YAML", help="a further run with each setting")
    add("--include", nargs="+", default=[], metavar="GLOB", help="files that a task would leave out, such as '.*'")
    add("--tool", metavar="NAME", help="run one step of this tool, with no planner")
    add("--args", type=_mapping, default={}, metavar="YAML", help="of --tool; with $goal, $files, $tables and $target")
    add("--plan", type=_steps, default=[], metavar="YAML", help="run this list of steps, with no planner")
    add("--tool-seconds", type=float, default=0, metavar="S", help="how long each tool of an item takes")
    add("--item-seconds", type=float, default=1800, metavar="S", help="an item that takes longer is wrong")
    add = parser.add_argument_group("the run").add_argument
    add("--results", type=Path, default=Path("quality-results"), metavar="FOLDER", help="default: %(default)s")
    add("--label", help="the run's name; default: the commit, or the peer's name")
    add("--against", nargs="+", default=[], metavar="LABEL", help="stored runs to compare with, item by item")
    add("--parallel", type=_count, default=1, metavar="N", help="items at once; default: %(default)s")
    add("--minutes", type=float, help="stop after this long, and report what is done")
    add("--no-cache", action="store_true", help="ask the model every time, and report seconds")
    add("--report", action="store_true", help="run nothing, and report what is stored")
    add("--failures", type=_count, nargs="?", const=600, metavar="CHARACTERS", help="--report, with each wrong item")
    options = parser.parse_args(arguments)
    options.report = options.report or bool(options.failures)
    if options.sealed and (options.ids or options.goals or options.failures):
        parser.error("--ids, --goals and --failures are for work items")
    if options.server and (options.url or options.solver != "planloop"):
        parser.error("--server is for the solver planloop, without --url")
    if options.tool and options.plan:
        parser.error("give --tool or --plan, not both")
    if options.args and not options.tool and options.solver != "dice":
        parser.error("--args needs --tool")
    if not options.parallel:
        parser.error("--parallel must be at least 1")
    if _SOLVERS[options.solver] is peer and not (options.peers or options.report):
        parser.error(f"--solver {options.solver} needs --peers")
    if options.model.endswith(".gguf") and not options.url:
        options.model = str(Path(options.model).absolute())
    options.results = options.results.absolute()
    options.folder = options.results / Path(options.model).name.removesuffix(".gguf")
    options.replies = None if options.no_cache or options.sealed else options.folder / "replies"
    options.plan = one_step(options.tool, options.args) if options.tool else options.plan
    options.goals_digest = options.goals and digest(options.goals.read_text("utf-8"))
    options.stop_at = None if options.minutes is None else time.monotonic() + 60 * options.minutes
    options.label = options.label or _label(options) or parser.error("this is no git checkout, so give --label")
    return options


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no {text}")
    return Path(text).absolute()


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is not a count")
    return int(text)


def _mapping(text: str) -> dict[str, Any]:
    with suppress(yaml.YAMLError):
        if isinstance(value := yaml.safe_load(text), dict):
            return value
    raise argparse.ArgumentTypeError(f"{text} is not of the form '{{name: value}}'")


def _steps(text: str) -> Steps:
    with suppress(yaml.YAMLError):
        if isinstance(value := yaml.safe_load(text), list):
            return value
    raise argparse.ArgumentTypeError(f"{text} is not of the form '[{{id: a, tool: NAME, args: {{name: value}}}}]'")


def _label(options: argparse.Namespace) -> str | None:
    """The commit or the peer, and a digest of any uncommitted changes to the product and of the options."""

    def git(*arguments: str) -> str:
        root = Path(planloop.__file__).parents[2]
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=True).stdout.strip()

    name, changes = options.solver, [getattr(options, option) for option in _OPTIONS_OF_A_RUN]
    if name == "planloop":
        try:
            name = git("rev-parse", "--short", "HEAD")
            changes.append(git("diff", "HEAD", "--", *_PRODUCT_FOLDERS))
        except (OSError, subprocess.CalledProcessError):
            return None
    name += f"-{options.server}" if options.server else ""
    return f"{name}+{digest(changes)}" if any(changes) else name


async def run_items(items: list[Item], run: Run, options: argparse.Namespace) -> None:
    this = asyncio.current_task()
    assert this
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    if options.stop_at is not None:
        asyncio.get_running_loop().call_later(options.stop_at - time.monotonic(), this.cancel)
    numbers = count(1)

    async def work(solve: Callable[[Item, Path], Awaitable[Attempt]], waiting: Iterator[Item]) -> None:
        for item in waiting:
            with item.workspace() as workspace:
                to_keep = scorer.files_to_keep(item, workspace)
                started = time.time()
                attempt = await solve(item, workspace)
                changed = scorer.changed_unasked(to_keep, workspace)
                score = await asyncio.to_thread(_score, item, attempt, workspace, bool(changed) if to_keep else None)
                files = {"changed_unasked": changed, "written": {} if score.right else written(workspace, started)}
            run.add(item, score, {"goal": item.goal, "attempt": asdict(attempt)} | files)
            outcome = f" {item.id}: {'right' if score.right else 'WRONG'}, {attempt.error or attempt.answer!r:.100}"
            print(f"{next(numbers)}/{len(items)}{'' if run.sealed else outcome}", file=sys.stderr, flush=True)

    async with _SOLVERS[options.solver](options, run) as solve:
        shared = (item for item in items if not item.tools)
        await asyncio.gather(*(work(solve, shared) for _ in range(options.parallel)))
        # Every task on the stack is offered an item's tools, so such an item runs alone.
        await work(solve, (item for item in items if item.tools))


def _score(item: Item, attempt: Attempt, workspace: Path, changed_unasked: bool | None) -> Score:
    right = scorer.is_right(item, attempt, workspace)
    costs = (attempt.tokens_read, attempt.tokens_uncached, attempt.tokens_written, attempt.seconds)
    # Where saying that there is no answer is right, to say so is no false alarm.
    warned = attempt.warned and not (right and item.is_unanswerable)
    return Score(right, warned, changed_unasked, *costs, scorer.fields_right(item, workspace))


def chosen_items(options: argparse.Namespace) -> list[Item]:
    part = slice(options.skip, None if options.items is None else options.skip + options.items)
    evaluation = options.eval and Evaluation(options.eval)
    goals = json.loads(options.goals.read_bytes()) if options.goals else {}
    ids = options.ids or list(goals)
    items = select(evaluation, options.sets, sealed=options.sealed, part=part, seed=options.seed, ids=ids)
    return [replace(item, reworded=goals.get(item.id)) for item in items]


def main(arguments: list[str] | None = None) -> None:
    options = parse_options(arguments)
    measure(chosen_items(options), options)


def measure(items: list[Item], options: argparse.Namespace) -> list[Run]:
    """Runs what is not stored yet, prints the report, and returns the run of each variant."""
    labels = [options.label, *(f"{options.label}+{digest(variant)}" for variant in options.variants)]
    runs, others = (
        [Run(options.folder / "runs", label, options.sealed) for label in names] for names in (labels, options.against)
    )
    for needed in runs * options.report + others:
        if not needed.folder.is_dir():
            stored = ", ".join(sorted(path.name for path in needed.folder.parent.glob("*"))) or "none"
            raise planloop.PlanloopError("bad_input", f"there is no run {needed.label} (there are: {stored})")
    config = options.config
    try:
        for run, variant in zip(runs, [{}, *options.variants], strict=True):
            options.config = config | variant
            if not options.report:
                run.keep_to({name: getattr(options, name) for name in ("solver", *_OPTIONS_OF_A_RUN)})
                done = run.scores(items)
                if missing := [item for item in items if item.key not in done]:
                    asyncio.run(run_items(missing, run, options))
    except (KeyboardInterrupt, asyncio.CancelledError):
        print("Stopped. The same command goes on from here.", file=sys.stderr)
    finally:
        first = runs[0]
        if options.failures:
            print(failures(items, first, options.failures), end="\n\n")
        print(report(items, first), *(comparison(items, first, other) for other in others), sep="\n\n")
        for run, variant in zip(runs[1:], options.variants, strict=True):
            print(f"\nWith {json.dumps(variant)}:", report(items, run), comparison(items, run, first), sep="\n\n")
    return runs


if __name__ == "__main__":
    try:
        main()
    except planloop.PlanloopError as error:
        sys.exit(error.message)
