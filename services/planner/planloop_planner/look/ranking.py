"""Which files a goal is likeliest to be about."""

import logging
from collections.abc import Mapping

from planloop_contracts.files import composed

_STEM = 5
"""Words are compared by their first letters, which does for a stemmer in most languages."""


def is_named(path: str, goal: str) -> bool:
    return _folded(path.rpartition("/")[2]) in _folded(goal)


def scores(texts: Mapping[str, str], goal: str) -> dict[str, float]:
    """The BM25 score of each path, with its text."""
    import bm25s

    logging.getLogger("bm25s").setLevel(logging.WARNING)

    documents = [_terms(f"{path} {text}") or [""] for path, text in texts.items()]
    if not documents or not (wanted := _terms(goal)):
        return dict.fromkeys(texts, 0.0)
    index = bm25s.BM25()
    index.index(documents, show_progress=False)
    return dict(zip(texts, index.get_scores(wanted).tolist(), strict=True))


def _terms(text: str) -> list[str]:
    return [word[:_STEM] for word in "".join(c if c.isalnum() else " " for c in _folded(text)).split()]


def _folded(text: str) -> str:
    return composed(text).casefold()
