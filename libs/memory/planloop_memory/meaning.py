"""Recall by meaning: which of some remembered texts say nearly what a new one says."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from planloop_contracts.words import likeness
from planloop_runtime.settings import Settings

if TYPE_CHECKING:
    from planloop_runtime.search.embedding import Embedder, Vectors

Item = TypeVar("Item")
_WEIGHT_OF_WORDS = 0.25
_KEPT_VECTORS = 8192


async def nearest(
    text: str, items: Iterable[Item], text_of: Callable[[Item], str], settings: Settings
) -> list[tuple[Item, float]]:
    """Each item with its likeness to the text, from 0 to 1, the most alike first.

    Words alone count where the search model cannot be had. With no items, it is not loaded.
    """
    items = list(items)
    others = [text_of(item) for item in items]
    scores = [likeness(text, other) for other in others]
    if rows := await cosines([text], others, settings):
        scores = [fused(meaning, words) for meaning, words in zip(rows[0], scores, strict=True)]
    return sorted(zip(items, scores, strict=True), key=lambda pair: -pair[1])


def fused(meaning: float, words: float) -> float:
    """Shared words raise a score. Their absence does not lower it, since the same may be said in others."""
    return meaning + _WEIGHT_OF_WORDS * words * (1 - meaning)


async def cosines(texts: Sequence[str], others: Sequence[str], settings: Settings) -> list[list[float]]:
    """For each text, how near each of the others is in meaning, from 0 to 1. Empty without the search model."""
    if not (texts and others):
        return []
    # It loads numpy, which a service that recalls nothing can do without.
    from planloop_runtime.search.embedding import load_embedder

    if (embedder := await load_embedder(settings)) is None:
        return []

    def compare() -> list[list[float]]:
        rows, columns = ([_vector(embedder, text) for text in each] for each in (texts, others))
        return [[min(max(float(row @ column), 0), 1) for column in columns] for row in rows]

    return await asyncio.to_thread(compare)


@lru_cache(maxsize=_KEPT_VECTORS)
def _vector(embedder: "Embedder", text: str) -> "Vectors":
    vector: Vectors = embedder.embed([text])[0]
    return vector
