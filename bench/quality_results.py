"""The quality benchmark's stored answers, and its table."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from random import Random
from statistics import fmean, quantiles

from quality_arms import Arm, Comparison
from quality_items import Item

_Z = 1.96
_COLUMNS = ("Set", "Method", "Right", "95% interval", "Wrong, no warning", "Seconds", "Tokens read", "Tokens written")
_PAIRED_COLUMNS = ("Set", "Method", "Against", "Items", "Only it right", "Only the other", "Points", "p", "Time ratio")


@dataclass
class Result:
    answer: str
    right: bool
    seconds: float
    tokens_read: int = 0
    tokens_written: int = 0
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    task: str | None = None
    timed_alone: bool = True


class Store:
    """A file of JSON lines for each arm. The peers' files serve every label."""

    def __init__(self, folder: Path, label: str) -> None:
        self.ours = folder / "planloop" / _file_name(label)
        self._peers = folder / "peers"

    def results(self, comparison: Comparison, arm: Arm) -> dict[str, Result]:
        path, stored = self._path(comparison, arm), {}
        for line in path.read_text("utf-8").splitlines() if path.exists() else []:
            with suppress(ValueError):  # A run that was killed can leave half a line.
                row = json.loads(line)
                stored[row["item"]] = Result(**row["result"])
        return {item.key: stored[item.key] for item in arm.items if item.key in stored}

    def missing(self, comparison: Comparison, arm: Arm) -> list[Item]:
        done = self.results(comparison, arm)
        return [item for item in arm.items if item.key not in done]

    def add(self, comparison: Comparison, arm: Arm, item: Item, result: Result) -> None:
        (path := self._path(comparison, arm)).parent.mkdir(parents=True, exist_ok=True)
        is_cut = path.exists() and not path.read_bytes().endswith(b"\n")
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" * is_cut + json.dumps({"item": item.key, "result": asdict(result)}) + "\n")

    def _path(self, comparison: Comparison, arm: Arm) -> Path:
        return (self._peers if arm.runs_on == "peer" else self.ours) / f"{comparison.name}.{_file_name(arm.name)}.jsonl"


def _file_name(name: str) -> str:
    return re.sub(r"\W+", "-", name)


def wilson(right: int, count: int) -> tuple[float, float]:
    middle = (right + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(right * (count - right) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0, middle - half), min(1, middle + half)


def sign_test(wins: int, losses: int) -> float:
    """The two-sided chance of a split this uneven between equal methods."""
    return min(1, 2 * sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1)) / 2 ** (wins + losses))


def report(chosen: Sequence[Comparison], store: Store) -> str:
    rows, pairs = [], []
    for comparison in chosen:
        answered = [(arm, results) for arm in comparison.arms if (results := store.results(comparison, arm))]
        for index, (arm, results) in enumerate(answered):
            unfinished = f" ({len(arm.items) - len(results)} to go)" * (len(results) < len(arm.items))
            rows.append([comparison.name, arm.name + unfinished, *_figures(list(results.values()))])
            for lead, leads in answered[:index]:
                if shared := [(leads[key], result) for key, result in results.items() if key in leads]:
                    pairs.append([comparison.name, lead.name, arm.name, *_paired_figures(shared)])
                    break
    note = "Seconds and tokens are means for an item, with 95% intervals. * Items ran at once: not comparable."
    return "\n\n".join([_table(_COLUMNS, rows), note, _table(_PAIRED_COLUMNS, pairs)])


def _figures(results: list[Result]) -> list[str]:
    right = sum(result.right for result in results)
    silent = sum(not (result.right or result.warnings or result.error) for result in results)
    return [
        f"{right} of {len(results)}",
        _share(right, len(results)),
        f"{silent} ({_share(silent, len(results))})",
        _mean([result.seconds for result in results]) + " *" * (not all(result.timed_alone for result in results)),
        _mean([result.tokens_read for result in results]),
        _mean([result.tokens_written for result in results]),
    ]


def _paired_figures(shared: list[tuple[Result, Result]]) -> list[str]:
    wins = sum(one.right > other.right for one, other in shared)
    losses = sum(one.right < other.right for one, other in shared)
    seconds, others_seconds = (sum(pair[side].seconds for pair in shared) for side in (0, 1))
    comparable = others_seconds > 0 and all(one.timed_alone and other.timed_alone for one, other in shared)
    points = f"{100 * (wins - losses) / len(shared):+.0f}"
    ratio = f"{seconds / others_seconds:.2f}" if comparable else "-"
    return [str(len(shared)), str(wins), str(losses), points, f"{sign_test(wins, losses):.2f}", ratio]


def _share(part: int, count: int) -> str:
    low, high = wilson(part, count)
    return f"{100 * low:.0f}-{high:.0%}"


def _mean(values: Sequence[float]) -> str:
    if len(values) < 2:
        return f"{values[0]:.0f}"
    random = Random(0)
    cuts = quantiles((fmean(random.choices(values, k=len(values))) for _ in range(2000)), n=40)
    return f"{fmean(values):.0f} ({cuts[0]:.0f}-{cuts[-1]:.0f})"


def _table(columns: Sequence[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows))
