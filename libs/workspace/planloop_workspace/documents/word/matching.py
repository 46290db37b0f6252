"""Which lines of an edited text stand for which lines of the text before."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher

Pair = tuple[int | None, int | None]
PREFIX = re.compile(
    r"\s*(?:(?P<hashes>#{1,9}) +)?"
    r"(?:(?P<label>[-*•]|\(?(?:\d{1,4}|[a-zA-Z]{1,2}|[ivxlcIVXLC]{1,7})[.)]|\d{1,3}(?:\.\d{1,3})+\.?|\[\^e?\d+\]:)\s+)?"
)
_ALIKE = 0.5
_MAX_COMPARISONS = 250_000


def without_prefix(line: str) -> str:
    """Without a heading's marks or a list's label."""
    return PREFIX.sub("", line, count=1).strip()


def pair_lines(old: Sequence[str], new: Sequence[str], may_stand_for: Callable[[int, int], bool]) -> Iterator[Pair]:
    """Indexes into each, in order. A line that was deleted, added or moved has None beside it.

    Lines that share little are paired only where `may_stand_for` says that they are of one kind.
    """
    before, after = list(map(without_prefix, old)), list(map(without_prefix, new))
    shortest = min(len(old), len(new))
    # Among equal lines, the one that changed is found by counting from both ends.
    head = next((at for at in range(shortest) if old[at].strip() != new[at].strip()), shortest)
    tail = next((at for at in range(shortest - head) if old[-1 - at].strip() != new[-1 - at].strip()), shortest - head)
    yield from ((at, at) for at in range(head))
    matcher = SequenceMatcher(None, before[head : len(old) - tail], after[head : len(new) - tail], autojunk=False)
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    moved = {line for _, a, b, _, _ in changes for line in before[head + a : head + b]}
    moved &= {line for _, _, _, c, d in changes for line in after[head + c : head + d]}
    for kind, a, b, c, d in matcher.get_opcodes():
        olds, news = range(head + a, head + b), range(head + c, head + d)
        if kind == "equal":
            yield from zip(olds, news, strict=True)
        else:
            for pair in _best_pairs(olds, news, before, after, may_stand_for):
                i, j = pair
                is_moved = i is not None and j is not None and (before[i] in moved or after[j] in moved)
                yield from ((i, None), (None, j)) if is_moved else (pair,)
    yield from ((len(old) - at, len(new) - at) for at in range(tail, 0, -1))


def _best_pairs(
    olds: range, news: range, before: list[str], after: list[str], may_stand_for: Callable[[int, int], bool]
) -> list[Pair]:
    if len(olds) * len(news) > _MAX_COMPARISONS:
        a, b = len(olds) // 2, len(news) // 2
        halves = ((olds[:a], news[:b]), (olds[a:], news[b:]))
        return [pair for half in halves for pair in _best_pairs(*half, before, after, may_stand_for)]
    old_words, new_words = (
        {at: set(re.findall(r"\w+", lines[at].lower())) for at in places}
        for lines, places in ((before, olds), (after, news))
    )

    def worth(old: int, new: int) -> float:
        shared = 2 * len(old_words[old] & new_words[new]) / max(len(old_words[old]) + len(new_words[new]), 1)
        return shared + 0.01 if may_stand_for(old, new) else shared if shared >= _ALIKE else -1

    best = [[0.0] * (len(news) + 1) for _ in range(len(olds) + 1)]
    for i in reversed(range(len(olds))):
        for j in reversed(range(len(news))):
            best[i][j] = max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + worth(olds[i], news[j]))
    pairs: list[Pair] = []
    i = j = 0
    while i < len(olds) or j < len(news):
        if i < len(olds) and j < len(news) and best[i][j] == best[i + 1][j + 1] + worth(olds[i], news[j]):
            pairs.append((olds[i], news[j]))
            i, j = i + 1, j + 1
        elif j == len(news) or (i < len(olds) and best[i][j] == best[i + 1][j]):
            pairs.append((olds[i], None))
            i += 1
        else:
            pairs.append((None, news[j]))
            j += 1
    return pairs
