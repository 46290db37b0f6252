"""The tables: one run's scores by set and in all, and two runs compared item by item."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from statistics import fmean, quantiles

from bench.quality.data import Item
from bench.quality.results import Run, Score

_Z = 1.96
_COLUMNS = (
    *("Set", "Right", "Wrong, no warning", "Right, with a warning", "Changed a file unasked"),
    *("Tokens read", "Of those, uncached", "Tokens written", "Seconds"),
)


def report(items: list[Item], run: Run) -> str:
    scores = run.scores(items)
    done = [item for item in items if item.key in scores]
    title = f"{run.label}: {len(done)} of {len(items)} {'sealed' if run.sealed else 'work'} items have been run."
    rows = [[name, *_figures([(item.cluster, scores[item.key]) for item in part])] for name, part in _by_set(done)]
    note = "Tokens and seconds are means for an item. In brackets are 95% intervals."
    fields = [
        (item.key, number < counts[0])
        for item in done
        if (counts := scores[item.key].fields)
        for number in range(counts[1])
    ]
    note += f" Fields of records that were right: {_share(fields)}." if fields else ""
    return "\n\n".join([title, _table(_COLUMNS, rows), note]) if done else title


def comparison(items: list[Item], run: Run, other: Run) -> str:
    """Names the items gained and lost, unless they are sealed."""
    ours, theirs = run.scores(items), other.scores(items)
    shared = [item for item in items if item.key in ours and item.key in theirs]
    title = f"{run.label} against {other.label}, on the {len(shared)} items that both have run."
    change = {item.key: ours[item.key].right - theirs[item.key].right for item in shared}
    rows = []
    for name, part in _by_set(shared):
        gains, losses = (sum(change[item.key] == step for item in part) for step in (1, -1))
        points = f"{100 * (gains - losses) / len(part):+.0f}"
        rows.append([name, str(len(part)), str(gains), str(losses), points, f"{sign_test(gains, losses):.3f}"])
    named = [
        f"{heading}: {', '.join(ids)}"
        for heading, step in (("Gained", 1), ("Lost", -1))
        if not run.sealed and (ids := [item.id for item in shared if change[item.key] == step])
    ]
    table = _table(("Set", "Items", "Gains", "Losses", "Points", "p"), rows)
    return "\n\n".join([title, table, *named]) if shared else title


def wilson(share: float, count: float) -> tuple[float, float]:
    middle = (share * count + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(count * share * (1 - share) + _Z**2 / 4) / (count + _Z**2)
    return max(0, middle - half), min(1, middle + half)


def sign_test(gains: int, losses: int) -> float:
    """The two-sided chance of a split this uneven between equal methods."""
    tail = sum(math.comb(gains + losses, k) for k in range(min(gains, losses) + 1))
    return min(1, 2 * tail / 2 ** (gains + losses))


def effective_count(outcomes: Sequence[tuple[str, bool]]) -> float:
    """How many independent items these are worth, given each one's cluster. It is never more than there are."""
    share = fmean(outcome for _, outcome in outcomes)
    residuals: dict[str, float] = defaultdict(float)
    for cluster, outcome in outcomes:
        residuals[cluster] += outcome - share
    clustered, independent = sum(value**2 for value in residuals.values()), len(outcomes) * share * (1 - share)
    return len(outcomes) * (independent / clustered if clustered > independent else 1)


def _by_set(items: list[Item]) -> Iterator[tuple[str, list[Item]]]:
    for name in dict.fromkeys(item.set for item in items):
        yield name, [item for item in items if item.set == name]
    if items:
        yield "All", items


def _figures(scored: list[tuple[str, Score]]) -> list[str]:
    scores = [score for _, score in scored]
    return [
        _share([(cluster, score.right) for cluster, score in scored]),
        _share([(cluster, not (score.right or score.warned)) for cluster, score in scored]),
        _share([(cluster, score.warned) for cluster, score in scored if score.right]),
        _share([(cluster, score.changed_unasked) for cluster, score in scored if score.changed_unasked is not None]),
        _mean([score.tokens_read for score in scores]),
        _mean([score.tokens_uncached for score in scores]),
        _mean([score.tokens_written for score in scores]),
        _mean([score.seconds for score in scores]),
    ]


def _share(outcomes: list[tuple[str, bool]]) -> str:
    if not outcomes:
        return "-"
    count = sum(outcome for _, outcome in outcomes)
    low, high = wilson(count / len(outcomes), effective_count(outcomes))
    return f"{count} of {len(outcomes)} ({100 * low:.0f}-{high:.0%})"


def _mean(values: Sequence[float | None]) -> str:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return "-"
    if len(known) == 1:
        return f"{known[0]:.0f}"
    random = Random(0)
    cuts = quantiles((fmean(random.choices(known, k=len(known))) for _ in range(1000)), n=40)
    return f"{fmean(known):.0f} ({cuts[0]:.0f}-{cuts[-1]:.0f})"


def _table(columns: Sequence[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows))
