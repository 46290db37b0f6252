"""The workspace's texts as passages, ranked for a query, with the leads that one passage gives to another."""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from planloop_contracts.limits import MIB
from planloop_contracts.words import plain_words
from planloop_executor.support.reading import name_unread, read_each
from planloop_executor.tools.texts.passages import split_passages
from planloop_runtime.worker.context import StepContext
from planloop_workspace.documents.formats import kind_by_name
from planloop_workspace.documents.model import Document

_MAX_FILE_BYTES = 4 * MIB
_MAX_TOTAL_BYTES = 32 * MIB
_BYTES_FOR_A_CHARACTER = 10
_MOSTLY_PICTURES = ("pdf", "word", "slides", "opendocument", "mail")
_TITLE_CHARACTERS = 80
_NAMED_SHARE = 0.7
_MAX_LEADS = 12
_CAPITALISED = r"[^\W\d_a-zß-ÿ][\w'&-]*"
_NAME = re.compile(rf"{_CAPITALISED}(?: (?:(?:of|the|de|van|von) )?{_CAPITALISED})*")


@dataclass(frozen=True)
class Passage:
    path: str
    lines: str
    """As `step.cite` takes it: `line 3`, `lines 3-7` or `page 2`."""
    text: str
    title: str
    """Of its file: a short first line, or else the file's name."""
    opens: bool


class Library:
    def __init__(self, passages: list[Passage]) -> None:
        import bm25s
        import Stemmer  # type: ignore[import-not-found, unused-ignore]
        from bm25s.stopwords import STOPWORDS_EN_PLUS

        self._stem = Stemmer.Stemmer("english").stemWords
        self._common = set(STOPWORDS_EN_PLUS)
        documents = [
            self._stem(plain_words(f"{_without_suffix(p)} {p.title * (not p.opens)} {p.text}")) for p in passages
        ]
        self.held = {passage: set(document) for passage, document in zip(passages, documents, strict=True)}
        self._passages = passages
        self._counts = Counter(term for terms in self.held.values() for term in terms)
        self._index = bm25s.BM25()
        if self._counts:
            self._index.index(documents, show_progress=False)

    def terms(self, text: str) -> set[str]:
        """The stems of the words that carry meaning."""
        return set(self._stem([word for word in plain_words(text) if word not in self._common]))

    def has(self, term: str) -> bool:
        return term in self._counts

    def weight(self, terms: Iterable[str]) -> float:
        """Rare terms weigh most, and those that no passage has weigh nothing."""
        return sum(math.log(1 + len(self._passages) / self._counts[term]) for term in terms if self.has(term))

    def is_named(self, passage: Passage, terms: set[str]) -> bool:
        """Whether these terms name the subject of its file."""
        title = self.terms(re.sub(r"\(.*\)", "", passage.title))
        rarest = max(title, key=lambda term: self.weight([term]), default="")
        is_word = len(title) == 2 and self.weight([rarest]) > 1.5 * self.weight(title - {rarest})
        return rarest in terms and (is_word or self.weight(title & terms) >= _NAMED_SHARE * self.weight(title))

    def ranked(self, terms: set[str]) -> dict[Passage, float]:
        """The best first. Each holds one of the terms."""
        if not any(map(self.has, terms)):
            return {}
        scores = self._index.get_scores(sorted(terms))
        found = {self._passages[place]: float(scores[place]) for place in (-scores).argsort(kind="stable")[:500]}
        found = {p: score * (1.6 if self.is_named(p, terms) else 1) for p, score in found.items() if score > 0}
        return dict(sorted(found.items(), key=lambda pair: -pair[1]))

    def names_in(self, text: str) -> list[set[str]]:
        """The terms of each run of capitalised words, unless only the start of a sentence made it one."""
        names = (
            self.terms(name[0])
            for name in _NAME.finditer(text)
            if " " in name[0] or not name[0].istitle() or not re.search(r"(?:^|[.?!\n#*-])\s*$", text[: name.start()])
        )
        return [terms for terms in names if terms]

    def leads(self, text: str, terms: set[str], seen: Collection[Passage]) -> list[tuple[set[str], Passage]]:
        """Each name that this text has and the query lacks, with each further passage that holds it."""
        names = [name for name in self.names_in(text) if not name <= terms][:_MAX_LEADS]
        return [(name, p) for name in names for p, held in self.held.items() if name <= held and p not in seen]

    def follow(self, text: str, terms: set[str], seen: Collection[Passage]) -> list[Passage]:
        """Passages on what this text names and the query does not, the likeliest to hold the rest of it first."""
        wanted = terms - self.terms(text)
        scores: dict[Passage, float] = {}
        for lead, passage in self.leads(text, terms, seen):
            is_subject, rest = self.is_named(passage, lead), self.weight(wanted & self.held[passage])
            if (is_subject and passage.opens) or (rest and self.weight(lead) > self.weight(wanted) / len(wanted)):
                score = self.weight(lead) / len(lead) * (3 if is_subject else 1) + rest
                scores[passage] = max(score, scores.get(passage, 0))
        best = sorted(scores, key=lambda passage: -scores[passage])
        return [passage for passage in best if scores[passage] >= 0.75 * scores[best[0]]]


async def open_library(step: StepContext, paths: Collection[str] | None = None) -> Library:
    chosen, passed_over, total = [], [], 0
    manifest = step.files.manifest
    for name in sorted(manifest if paths is None else paths, key=lambda name: manifest[name].size):
        size = manifest[name].size // (_BYTES_FOR_A_CHARACTER if kind_by_name(name) in _MOSTLY_PICTURES else 1)
        total += size
        if size <= _MAX_FILE_BYTES and total <= _MAX_TOTAL_BYTES:
            chosen.append(name)
        else:
            passed_over.append(name)
    name_unread(step, "Too large to search", passed_over)
    documents = {name: document async for name, document in read_each(step, sorted(chosen))}
    return await asyncio.to_thread(lambda: Library([p for pair in documents.items() for p in _passages_of(*pair)]))


def _passages_of(name: str, document: Document) -> list[Passage]:
    opening, _, rest = document.text.strip().partition("\n")
    is_title = rest and len(opening) <= _TITLE_CHARACTERS and re.match(r"#|.*[^.!?\s]\s*$", opening)
    title = opening.strip("# \r") if is_title else PurePosixPath(name).stem
    passages: list[Passage] = []
    for page, text in enumerate(document.pages, 1):
        for first, last, part in split_passages(text):
            lines = f"line {first}" if first == last else f"lines {first}-{last}"
            place = f"{document.page_name} {page}" if document.is_paged else lines
            passages.append(Passage(name, place, part, title, not passages))
    return passages


def _without_suffix(passage: Passage) -> str:
    return str(PurePosixPath(passage.path).with_suffix(""))
