"""The workspace's texts as passages, ranked for a query and by the leads that the best one gives to others."""

from collections.abc import Collection
from functools import cache
from itertools import accumulate

import numpy as np

from planloop_executor.tools.texts.index_cache import IndexedFile
from planloop_executor.tools.texts.passages import Passage
from planloop_runtime.search.embedding import Embedder
from planloop_runtime.search.ranking import Corpus, Scores, terms_of

_CANDIDATES = 300
_SHORTLIST = 20
_TITLE_IN_QUERY = 0.3
_TITLE_IN_BEST = 0.5
_WORD_OF_BEST = 0.3
_LEAD_TERMS = 120


class Library:
    def __init__(self, files: Collection[IndexedFile], embedder: Embedder | None) -> None:
        files = files or [IndexedFile.of([], [])]
        self.passages = [passage for file in files for passage in file.passages]
        self.embedder = embedder
        self._corpus = Corpus(
            np.concatenate([file.words.terms for file in files]),
            np.concatenate([file.words.lengths for file in files]),
            np.concatenate([file.vectors for file in files]) if embedder else None,
        )
        self._holders = cache(self._corpus.holders)

    def fits(self, tokens: int) -> bool:
        return all(total <= tokens for total in accumulate(passage.tokens for passage in self.passages))

    def ranked(self, query: str) -> dict[Passage, float]:
        """The passages that bear on it, from the best, which scores 1.

        Those that the best one leads to score higher, since a question may need both: it names their document, or it
        shares a rare word with them.
        """
        self._embed_shortlist(query)
        scores = self._corpus.scores(query, self.embedder)
        if not scores.any():
            return {}
        asked, scores = set(terms_of(query)), scores / scores.max()
        for place in _best_places(scores):
            scores[place] += _TITLE_IN_QUERY * self._named(place, asked)
        scores /= scores[first := int(scores.argmax())]
        told = set(terms_of(self.passages[first].with_headings))
        leads = _WORD_OF_BEST * self._sharing(sorted(told - asked)[:_LEAD_TERMS])
        ranked = {}
        for place in _best_places(scores + leads):
            if self.passages[place].path != self.passages[first].path:
                named = self._named(place, told) * (1 - self._named(place, asked))
                scores[place] += leads[place] + _TITLE_IN_BEST * named
            ranked[place] = float(scores[place])
        order = sorted(ranked, key=lambda place: (place != first, -ranked[place]))
        return {self.passages[place]: min(ranked[place], 1) for place in order if ranked[place] > 0}

    def _embed_shortlist(self, query: str) -> None:
        """While the index is unfinished, the best passages by words would lose to those that have a vector."""
        if self.embedder and (vectors := self._corpus.vectors) is not None and not vectors.any(axis=1).all():
            by_words = self._corpus.by_words(terms_of(query))
            places = [at for at in _best_places(by_words)[:_SHORTLIST] if by_words[at] and not vectors[at].any()]
            vectors[places] = self.embedder.embed([self.passages[at].with_headings for at in places])

    def _named(self, place: int, terms: set[int]) -> float:
        """From 0 to 1: how surely these terms name the passage's document."""
        title = set(terms_of(self.passages[place].title))
        if not title & terms:
            return 0
        weights = {term: self._corpus.rarity(len(self._holders(term)[0])) for term in title}
        return (sum(weights[term] for term in title & terms) / sum(weights.values())) ** 2

    def _sharing(self, terms: list[int]) -> Scores:
        """From 0 to 1 for each passage, by the rarest of these terms that it has. Only two have the rarest kind."""
        shares = np.zeros(len(self.passages))
        for places, _ in map(self._holders, terms):
            share = min(self._corpus.rarity(len(places)) / self._corpus.rarity(min(2, len(shares))), 1) ** 4
            shares[places] = np.maximum(shares[places], share)
        return shares


def _best_places(scores: Scores) -> list[int]:
    return [int(place) for place in np.argsort(-scores, kind="stable")[:_CANDIDATES]]
