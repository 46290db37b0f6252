"""Opens the workspace's texts as a library: reads and embeds what is new, and takes the rest from the cache."""

import asyncio
import time
from collections import deque
from collections.abc import Collection

import numpy as np

from planloop_contracts.limits import MIB
from planloop_executor.support.reading import name_unread, read_each
from planloop_executor.tools.texts.index_cache import IndexCache, IndexedFile
from planloop_executor.tools.texts.library import Library
from planloop_executor.tools.texts.passages import passages_of
from planloop_runtime.search.embedding import Embedder, load_embedder
from planloop_runtime.worker.context import StepContext
from planloop_workspace.documents.formats import kind_by_name
from planloop_workspace.documents.model import Document

_MAX_FILE_BYTES = 16 * MIB
_MAX_TOTAL_BYTES = 32 * MIB
_BYTES_FOR_A_CHARACTER = 10
_MOSTLY_PICTURES = ("pdf", "word", "slides", "opendocument", "mail")
_SHARE_OF_STEP_TIME = 0.4
_SECONDS_BETWEEN_SAVES = 5
_BATCH = 32


async def open_library(step: StepContext, paths: Collection[str] | None = None, whole_tokens: int = 0) -> Library:
    """Texts that come to no more than `whole_tokens` will be read whole, so they are not embedded."""
    cache, names = IndexCache(step), _small_enough(step, step.files.manifest if paths is None else paths)
    kept = await asyncio.to_thread(lambda: {name: cache.get(name) for name in names})
    files = {name: file for name, file in kept.items() if file}
    for remark in (remark for file in files.values() for remark in file.remarks):
        step.warn(remark)
    async for name, document in read_each(step, [name for name in names if name not in files], beside=list(files)):
        files[name] = await asyncio.to_thread(_index, cache, name, document)
    files = dict(sorted(files.items()))
    library = Library(files.values(), None)
    if library.fits(whole_tokens) or not (embedder := await load_embedder(step.settings)):
        return library
    await _embed(step, cache, files, embedder)
    return Library(files.values(), embedder)


def _small_enough(step: StepContext, paths: Collection[str]) -> list[str]:
    manifest = step.files.manifest
    if sum(manifest[name].size for name in paths) <= _MAX_FILE_BYTES:
        return sorted(paths)
    chosen: list[str] = []
    passed_over: list[str] = []
    total = 0
    for name in sorted(paths, key=lambda name: manifest[name].size):
        size = manifest[name].size // (_BYTES_FOR_A_CHARACTER if kind_by_name(name) in _MOSTLY_PICTURES else 1)
        total += size
        (chosen if size <= _MAX_FILE_BYTES and total <= _MAX_TOTAL_BYTES else passed_over).append(name)
    name_unread(step, "Too large to search", passed_over)
    return sorted(chosen)


def _index(cache: IndexCache, name: str, document: Document) -> IndexedFile:
    file = IndexedFile.of(passages_of(name, document), document.remarks)
    if earlier := cache.earlier_version(name):
        vectors = {passage.with_headings: row for passage, row in zip(earlier.passages, earlier.vectors, strict=True)}
        for row, passage in zip(file.vectors, file.passages, strict=True):
            row[:] = vectors.get(passage.with_headings, 0)
    cache.keep(name, file)
    return file


async def _embed(step: StepContext, cache: IndexCache, files: dict[str, IndexedFile], embedder: Embedder) -> None:
    """Embeds the passages that have no vector, in a share of the step's time. The next search goes on from there."""
    deadline = time.monotonic() + _SHARE_OF_STEP_TIME * step.settings.step_timeout_seconds
    by_size = sorted(files.items(), key=lambda pair: len(pair[1].passages))
    left = deque((name, int(row)) for name, file in by_size for row in np.flatnonzero(~file.vectors.any(axis=1)))

    def embed_some() -> None:
        changed, pause = set(), min(deadline, time.monotonic() + _SECONDS_BETWEEN_SAVES)
        while left and time.monotonic() < pause:
            batch = [left.popleft() for _ in range(min(_BATCH, len(left)))]
            vectors = embedder.embed([files[name].passages[row].with_headings for name, row in batch])
            for (name, row), vector in zip(batch, vectors, strict=True):
                files[name].vectors[row] = vector
                changed.add(name)
        for name in changed:
            cache.keep(name, files[name])

    while left and time.monotonic() < deadline:
        await asyncio.to_thread(embed_some)
    names = sorted({name for name, _ in left})
    name_unread(step, "Searched by words only, until a later search has had time to index their meaning", names)
