"""How alike two names are, and which references a text holds. It knows no language."""

from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby

from planloop_contracts.words import plain_words

SAME, INSIDE, NEAR, PARTLY, UNLIKE = 4, 3, 2, 1, 0
_NEAR_RATIO, _SLIP_RATIO = 0.75, 0.66
_LEAST_LETTERS = 4
_REFERENCE_PIECES = 6
_MAX_CHARACTERS = 300


@lru_cache(maxsize=100_000)
def pieces_of(text: str) -> tuple[str, ...]:
    """Its words, with digits apart from letters, so that `INV-12` and `inv12` are alike."""
    words = plain_words(text[:_MAX_CHARACTERS])
    return tuple("".join(piece) for word in words for _, piece in groupby(word, str.isdigit))


def phrases_of(text: str) -> set[tuple[str, ...]]:
    """Each run of its pieces that could be a reference."""
    pieces = pieces_of(text)
    return {pieces[at : at + size] for at in range(len(pieces)) for size in range(1, _REFERENCE_PIECES + 1)}


def likeness(one: str, other: str) -> int:
    """Only the words that differ are weighed, so that a shared surname or domain does not make two names near."""
    ours, theirs = pieces_of(one), pieces_of(other)
    if not (ours and theirs):
        return UNLIKE
    if sorted(ours) == sorted(theirs) or "".join(ours) == "".join(theirs):
        return SAME
    left, right = [word for word in ours if word not in theirs], [word for word in theirs if word not in ours]
    shared = sum(len(word) for word in ours if word in theirs and not word.isdigit())
    if not (left and right):
        return INSIDE if shared >= _LEAST_LETTERS else UNLIKE
    if list(filter(str.isdigit, left)) == list(filter(str.isdigit, right)):
        is_short_form = len(left) == len(right) and all(
            a.startswith(b) or b.startswith(a) for a, b in zip(left, right, strict=True)
        )
        least = _SLIP_RATIO if shared and left[0][0] == right[0][0] else _NEAR_RATIO
        if (shared and is_short_form) or SequenceMatcher(None, "".join(left), "".join(right)).ratio() >= least:
            return NEAR
    return PARTLY if shared >= _LEAST_LETTERS else UNLIKE
