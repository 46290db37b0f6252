"""Finds which rows or paragraphs of two versions are the same ones, in about linear time."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher

Pairs = dict[int, int]
"""From an index in the old version to one in the new."""
_SEARCHED_PAIRS = 250_000


def pair_equal(old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
    """Pairs equal items, moved ones too. An item that repeats goes with its neighbours."""
    pairs = pair_unique(dict(enumerate(old)), dict(enumerate(new)))
    for olds, news in list(gaps(pairs, len(old), len(new))):
        while olds and news and old[olds[-1]] == new[news[-1]] and old[olds[0]] != new[news[0]]:
            pairs[olds.pop()] = news.pop()
        if len(olds) * len(news) <= _SEARCHED_PAIRS:
            matcher = SequenceMatcher(None, [old[i] for i in olds], [new[j] for j in news], autojunk=False)
            for i, j, size in matcher.get_matching_blocks():
                pairs.update(zip(olds[i : i + size], news[j : j + size], strict=True))
        else:
            pairs.update((i, j) for i, j in zip(olds, news, strict=False) if old[i] == new[j])
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    olds, news = unpaired(pairs, len(old), len(new))
    for i in olds:
        waiting[old[i]].append(i)
    for j in news:
        if queue := waiting.get(new[j]):
            pairs[queue.popleft()] = j
    return pairs


def pair_unique(old: Mapping[int, Hashable], new: Mapping[int, Hashable]) -> Pairs:
    """Pairs the items that each version has exactly once."""
    in_old, in_new = Counter(old.values()), Counter(new.values())
    places = {item: j for j, item in new.items() if in_new[item] == 1}
    return {i: places[item] for i, item in old.items() if in_old[item] == 1 and item in places}


def unpaired(pairs: Pairs, old_count: int, new_count: int) -> tuple[list[int], list[int]]:
    taken = set(pairs.values())
    return [i for i in range(old_count) if i not in pairs], [j for j in range(new_count) if j not in taken]


def in_order(pairs: Pairs) -> Pairs:
    """The most pairs that keep their order. The others have moved."""
    ends: list[int] = []
    last: list[int] = []
    previous: dict[int, int | None] = {}
    for i in sorted(pairs):
        length = bisect_left(ends, pairs[i])
        previous[i] = last[length - 1] if length else None
        ends[length : length + 1], last[length : length + 1] = [pairs[i]], [i]
    chain: list[int] = []
    link = last[-1] if last else None
    while link is not None:
        chain.append(link)
        link = previous[link]
    return {i: pairs[i] for i in reversed(chain)}


def gaps(pairs: Pairs, old_count: int, new_count: int) -> Iterator[tuple[list[int], list[int]]]:
    """The unpaired indexes of both versions that stand between the same two pairs."""
    taken = set(pairs.values())
    old_start = new_start = 0
    for old_end, new_end in [*in_order(pairs).items(), (old_count, new_count)]:
        if old_end > old_start or new_end > new_start:
            olds = [i for i in range(old_start, old_end) if i not in pairs]
            news = [j for j in range(new_start, new_end) if j not in taken]
            if olds or news:
                yield olds, news
        old_start, new_start = old_end + 1, new_end + 1
