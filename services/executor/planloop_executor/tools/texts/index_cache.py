"""Each file's passages, terms and vectors, kept by its content, so that only changed files are read again."""

import functools
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

import planloop_workspace
from planloop_contracts.files import digest_of
from planloop_contracts.limits import MIB
from planloop_executor.support.reading import reading_options
from planloop_executor.tools.texts import passages
from planloop_executor.tools.texts.passages import Passage
from planloop_runtime.search import embedding, ranking
from planloop_runtime.search.embedding import DIMENSIONS, Vectors
from planloop_runtime.search.ranking import Corpus
from planloop_runtime.task_caches import belongs_to
from planloop_runtime.worker.context import StepContext

_MAX_BYTES = 1024 * MIB
_NAME_LENGTH = 16


@dataclass
class IndexedFile:
    passages: list[Passage]
    remarks: list[str]
    words: Corpus
    vectors: Vectors
    """A row for each passage, of zeros until it is embedded."""

    @classmethod
    def of(cls, passages: list[Passage], remarks: list[str]) -> "IndexedFile":
        """The file's name counts as words of each passage."""
        words = Corpus.of([f"{each.name} {each.with_headings}" for each in passages])
        return cls(passages, remarks, words, np.zeros((len(passages), DIMENSIONS), np.float32))


class IndexCache:
    """An entry may go at any moment, and a full disk only leaves a file uncached."""

    def __init__(self, step: StepContext) -> None:
        self._step = step
        self._folder = step.settings.cache / "texts"
        self._version = f"{_code_version()} {reading_options(step.settings)}"

    def get(self, name: str) -> IndexedFile | None:
        """Counts as a use of the entry."""
        return _read(self._path(name), name)

    def earlier_version(self, name: str) -> IndexedFile | None:
        """What was last kept under this name. Most of its passages may still hold."""
        path = self._latest.get(self._path(name).name[:_NAME_LENGTH])
        return _read(path, name) if path else None

    def keep(self, name: str, file: IndexedFile) -> None:
        texts = json.dumps([[passage[1:] for passage in file.passages], file.remarks]).encode()
        arrays: dict[str, NDArray[Any]] = {
            "terms": file.words.terms,
            "lengths": file.words.lengths,
            "vectors": file.vectors,
        }
        draft = self._folder / uuid4().hex
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path in (draft, self._path(name)):
                belongs_to(self._step.settings, self._step.task_id, path)
            draft.write_bytes(save({"texts": np.frombuffer(texts, np.uint8), **arrays}))
            draft.replace(self._path(name))

    @functools.cached_property
    def _latest(self) -> dict[str, Path]:
        """It is listed only when something is about to be added, so this also removes what was used longest ago."""
        entries = []
        with suppress(OSError):
            entries = [(entry.stat(), entry) for entry in self._folder.iterdir()]
        latest: dict[str, Path] = {}
        held = 0
        for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
            if (held := held + status.st_size) > _MAX_BYTES:
                with suppress(OSError):
                    entry.unlink()
            else:
                latest.setdefault(entry.name[:_NAME_LENGTH], entry)
        return latest

    def _path(self, name: str) -> Path:
        """The name counts too: it tells the format, and remarks cite it."""
        named, entry = digest_of(json.dumps([self._version, name]).encode()), self._step.files.manifest[name]
        return self._folder / f"{named[:_NAME_LENGTH]}-{entry.digest}"


def _read(path: Path, name: str) -> IndexedFile | None:
    try:
        arrays = load(path.read_bytes())
        texts, remarks = json.loads(arrays["texts"].tobytes())
        os.utime(path)
    except (OSError, SafetensorError, ValueError):
        return None
    words = Corpus(arrays["terms"], arrays["lengths"])
    return IndexedFile([Passage(name, *text) for text in texts], remarks, words, arrays["vectors"].copy())


@functools.cache
def _code_version() -> str:
    """Changes with any line that reads, cuts or embeds, so that no one has to remember to raise a number."""
    files = [Path(file) for file in (__file__, passages.__file__, ranking.__file__, embedding.__file__)]
    readers = sorted(Path(planloop_workspace.__path__[0]).rglob("*.py"))
    return digest_of(b"\0".join(file.read_bytes() for file in [*files, *readers]))
