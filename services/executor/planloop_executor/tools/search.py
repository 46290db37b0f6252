"""Finds the passages of the workspace's text files that best match a query."""

import asyncio
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import MIB
from planloop_executor.tools.passages import split_passages
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.text import decode

_MAX_FILE_BYTES = 4 * MIB
_MAX_TOTAL_BYTES = 32 * MIB
_RESULT_PASSAGES = 4
_SHARE_OF_BEST_SCORE = 0.3
# Chinese and Japanese have no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Passage:
    path: str
    lines: str
    """As `step.cite` takes it: `line 3` or `lines 3-7`."""
    text: str
    score: float


@tool(effects="none", uses_files=True)
async def search(step: StepContext, query: str) -> str:
    """Finds the passages of the workspace's text files that best match a query."""
    found = await find_passages(step, query, _RESULT_PASSAGES)
    best = [passage for passage in found if passage.score >= found[0].score * _SHARE_OF_BEST_SCORE]
    for passage in best:
        step.cite(passage.path, passage.lines)
    shown = "\n\n".join(f"{passage.path}, {passage.lines}:\n{passage.text}" for passage in best)
    return shown or f'No text file in the workspace mentions "{query[:200]}".'


async def find_passages(step: StepContext, query: str, limit: int) -> list[Passage]:
    """The best first. Each shares a word with the query, in its text or in its file's name."""
    chosen, passed_over, total = [], [], 0
    for name, entry in sorted(step.files.manifest.items(), key=lambda item: item[1].size):
        total += entry.size
        if entry.size <= _MAX_FILE_BYTES and total <= _MAX_TOTAL_BYTES:
            chosen.append(name)
        else:
            passed_over.append(name)
    if passed_over:
        more = f" and {len(passed_over) - 3:,} more" if len(passed_over) > 3 else ""
        step.warn(f"Too large to search: {', '.join(passed_over[:3])}{more}.")
    located = await step.files.locate(sorted(chosen))
    return await asyncio.to_thread(lambda: _rank(_read(located, step.settings.legacy_encoding), query, limit))


def _read(files: Mapping[str, Path], legacy_encoding: str) -> list[Passage]:
    passages = []
    for name, path in files.items():
        with suppress(PlanloopError):
            for first, last, text in split_passages(decode(path.read_bytes(), name, legacy_encoding)):
                passages.append(Passage(name, f"line {first}" if first == last else f"lines {first}-{last}", text, 0))
    return passages


def _rank(passages: list[Passage], query: str, limit: int) -> list[Passage]:
    import bm25s
    import Stemmer  # type: ignore[import-not-found, unused-ignore]
    from bm25s.stopwords import STOPWORDS_EN_PLUS

    stem = Stemmer.Stemmer("english").stemWords
    asked = _words(query)
    terms = stem([word for word in asked if word not in STOPWORDS_EN_PLUS] or asked)
    documents = [stem(_words(f"{passage.path} {passage.text}")) for passage in passages]
    if not terms or not any(documents):
        return []
    index = bm25s.BM25()
    index.index(documents, show_progress=False)
    scores = index.get_scores(terms)
    best = (-scores).argsort(kind="stable")[:limit]
    return [replace(passages[place], score=float(scores[place])) for place in best if scores[place] > 0]


def _words(text: str) -> list[str]:
    return _WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))
