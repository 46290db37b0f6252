"""How many items planloop gets right.

    python -m bench.quality --model smollm3-3b --eval FOLDER --items 2

Each result is stored as it arrives, and the same command goes on from there. docs/quality.md has the method.
"""

import argparse
import asyncio
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

import planloop
from bench.quality import scorer
from bench.quality.data import Evaluation, Item, digest, select
from bench.quality.report import comparison, report
from bench.quality.results import Attempt, Run, Score
from bench.quality.solver.dice import dice
from bench.quality.solver.peers import peer
from bench.quality.solver.product import product

_SOLVERS = {"planloop": product, "bare": peer, "smolagents": peer, "dice": dice}
_PRODUCT_FOLDERS = ("client", "contracts", "libs", "services")


def parse_options(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.quality", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument_group("the items").add_argument
    add("--eval", type=_existing, metavar="FOLDER", help="holds grade.py and data/; without it, only generated jobs")
    add("--sets", nargs="+", default=["*"], metavar="NAME", help="names, or patterns such as 'jobs-*'; default: all")
    add("--items", type=_count, metavar="N", help="the first N of each set; default: all")
    add("--skip", type=_count, default=0, metavar="N", help="pass over the first N of each set")
    add("--sealed", action="store_true", help="the sealed items in place of the work items, for scores only")
    add("--seed", type=int, default=1, help="of the generated jobs")
    add = parser.add_argument_group("who answers").add_argument
    add("--model", required=True, help="a name in the catalog or a GGUF file; with --url, that server's name for it")
    add("--url", help="of an OpenAI-compatible server, in place of the llamacpp backend")
    add("--solver", choices=_SOLVERS, default="planloop", help="default: %(default)s")
    add("--peers", type=_existing, metavar="FILE", help="the script with the bare model and smolagents")
    add("--config", type=_mapping, default={}, metavar="YAML", help="settings, such as '{reflexion: false}'")
    add("--goal", type=_mapping, default={}, metavar="YAML", help="fields of each goal, such as '{strategy: react}'")
    add("--reason", type=_mapping, default={}, metavar="YAML", help="run one `reason` step, with these arguments")
    add("--tool-seconds", type=float, default=0, metavar="S", help="how long each tool of an item takes")
    add("--item-seconds", type=float, default=1800, metavar="S", help="an item that takes longer is wrong")
    add = parser.add_argument_group("the run").add_argument
    add("--results", type=Path, default=Path("quality-results"), metavar="FOLDER", help="default: %(default)s")
    add("--label", help="the run's name; default: the commit, or the peer's name")
    add("--against", nargs="+", default=[], metavar="LABEL", help="stored runs to compare with, item by item")
    add("--minutes", type=float, help="stop after this long, and report what is done")
    add("--no-cache", action="store_true", help="ask the model every time, and report seconds")
    add("--report", action="store_true", help="run nothing, and report what is stored")
    options = parser.parse_args(arguments)
    if options.sealed and not options.eval:
        parser.error("--sealed needs --eval")
    if _SOLVERS[options.solver] is peer and not (options.peers or options.report):
        parser.error(f"--solver {options.solver} needs --peers")
    if options.model.endswith(".gguf") and not options.url:
        options.model = str(Path(options.model).absolute())
    options.results = options.results.absolute()
    options.folder = options.results / Path(options.model).name.removesuffix(".gguf")
    options.replies = None if options.no_cache or options.sealed else options.folder / "replies"
    options.variant = {name: getattr(options, name) for name in ("solver", "config", "goal", "reason", "tool_seconds")}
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


def _label(options: argparse.Namespace) -> str | None:
    """The commit or the peer, and a digest of any uncommitted changes to the product and of the options."""

    def git(*arguments: str) -> str:
        root = Path(planloop.__file__).parents[2]
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=True).stdout.strip()

    name, changes = options.solver, [options.config, options.goal, options.reason, options.tool_seconds]
    if name == "planloop":
        try:
            name = git("rev-parse", "--short", "HEAD")
            changes.append(git("diff", "HEAD", "--", *_PRODUCT_FOLDERS))
        except (OSError, subprocess.CalledProcessError):
            return None
    return f"{name}+{digest(changes)}" if any(changes) else name


async def _run(items: list[Item], run: Run, options: argparse.Namespace) -> None:
    this = asyncio.current_task()
    assert this
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    if options.minutes is not None:
        asyncio.get_running_loop().call_later(60 * options.minutes, this.cancel)
    async with _SOLVERS[options.solver](options, run) as solve:
        for number, item in enumerate(items, 1):
            with item.workspace() as workspace:
                to_keep = scorer.files_to_keep(item, workspace)
                attempt = await solve(item, workspace)
                right = not attempt.error and await asyncio.to_thread(scorer.is_right, item, attempt.answer, workspace)
                changed = scorer.changed_unasked(to_keep, workspace)
            score = _score(attempt, right, bool(changed) if to_keep else None)
            run.add(item, score, {"goal": item.goal, "attempt": asdict(attempt), "changed_unasked": changed})
            outcome = f" {item.id}: {'right' if right else 'WRONG'}, {attempt.error or attempt.answer!r:.100}"
            print(f"{number}/{len(items)}{'' if run.sealed else outcome}", file=sys.stderr, flush=True)


def _score(attempt: Attempt, right: bool, changed_unasked: bool | None) -> Score:
    costs = (attempt.tokens_read, attempt.tokens_uncached, attempt.tokens_written, attempt.seconds)
    return Score(right, bool(attempt.warnings or attempt.error), changed_unasked, *costs)


def main(arguments: list[str] | None = None) -> None:
    options = parse_options(arguments)
    part = slice(options.skip, None if options.items is None else options.skip + options.items)
    evaluation = options.eval and Evaluation(options.eval)
    items = select(evaluation, options.sets, sealed=options.sealed, part=part, seed=options.seed)
    run, *others = (Run(options.folder / "runs", label, options.sealed) for label in (options.label, *options.against))
    for needed in [run] * options.report + others:
        if not needed.folder.is_dir():
            stored = ", ".join(sorted(path.name for path in needed.folder.parent.glob("*"))) or "none"
            raise planloop.PlanloopError("bad_input", f"there is no run {needed.label} (there are: {stored})")
    try:
        if not options.report:
            run.keep_to(options.variant)
            done = run.scores(items)
            if missing := [item for item in items if item.key not in done]:
                asyncio.run(_run(missing, run, options))
    except (KeyboardInterrupt, asyncio.CancelledError):
        print("Stopped. The same command goes on from here.", file=sys.stderr)
    finally:
        print(report(items, run), *(comparison(items, run, other) for other in others), sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except planloop.PlanloopError as error:
        sys.exit(error.message)
