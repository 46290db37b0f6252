"""Any file as text. A document is opened in a process of its own, since a file can make its parser crash or hang."""

import asyncio
import os
import shutil
from collections import Counter, OrderedDict
from collections.abc import AsyncGenerator, Collection
from pathlib import Path, PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of
from planloop_contracts.limits import MIB
from planloop_runtime.sandbox.parser import Parser
from planloop_runtime.settings import Settings
from planloop_runtime.worker.context import StepContext
from planloop_workspace.documents.formats import is_picture, kind_of
from planloop_workspace.documents.model import Document, Ocr
from planloop_workspace.documents.read import read_document
from planloop_workspace.text import decode

_KEPT_DOCUMENTS = 2000
_KEPT_CHARACTERS = 64 * MIB
_EXPLAINED_FAILURES = 5
_NAMED_FILES = 100
_kept: OrderedDict[tuple[str, str, Ocr | None, str | None, bool], Document] = OrderedDict()


async def read_text(step: StepContext, path: str) -> Document:
    """Raises `not_text`, `bad_document` or `needs_ocr`."""
    name = step.files.find(path)
    document = await read_bytes(await step.files.read(name), name, step.settings)
    for remark in document.remarks:
        step.warn(remark)
    return document


async def read_bytes(data: bytes, name: str, settings: Settings) -> Document:
    async with _Reader(settings) as reader:
        return await reader.read(data, name)


async def read_each(
    step: StepContext, names: Collection[str], *, markup: bool = False, beside: Collection[str] = ()
) -> AsyncGenerator[tuple[str, Document], None]:
    """Passes over binary files, pictures among other files, and documents that cannot be read, and names them all.

    With `markup`, HTML is given as it is written, and email with all its headers. `beside` are the files of the same
    request that were read already.
    """
    pictures = [] if all(map(is_picture, [*names, *beside])) else list(filter(is_picture, names))
    wanted, left_behind = step.files.to_scan([n for n in names if not (pictures and is_picture(n))], step.settings)
    failures: dict[str, PlanloopError] = {}
    binary = []
    async with _Reader(step.settings) as reader:
        for name, location in (await step.files.locate(wanted)).items():
            try:
                document = await reader.read(await asyncio.to_thread(location.read_bytes), name, markup)
            except PlanloopError as error:
                if error.code == "not_text":
                    binary.append(name)
                else:
                    failures[name] = error
                continue
            for remark in document.remarks:
                step.warn(remark)
            yield name, document
    if failures and len(failures) == len(wanted) + len(beside):
        raise next(iter(failures.values()))
    for failure in list(failures.values())[:_EXPLAINED_FAILURES]:
        step.warn(f"Passed over: {failure.message}.")
    name_unread(step, "More documents that could not be read", list(failures)[_EXPLAINED_FAILURES:])
    name_unread(step, "Passed over, as neither text nor a known document", binary)
    name_unread(step, "Passed over, since pictures are read only when asked for alone", pictures)
    name_unread(step, "Passed over, as too large to upload unless asked for alone", left_behind)


def name_unread(step: StepContext, why: str, names: list[str]) -> None:
    """Warns of the files. Of very many, it names the first and counts the others by their folders."""
    rest = Counter(f"{PurePosixPath(name).parent}/*{PurePosixPath(name).suffix}" for name in names[_NAMED_FILES:])
    counted = [f"{count:,} more of {glob.removeprefix('./')}" for glob, count in rest.most_common(_NAMED_FILES // 5)]
    if others := rest.total() - sum(count for _, count in rest.most_common(len(counted))):
        counted.append(f"{others:,} others")
    if names:
        step.warn(f"{why}: {', '.join([*names[:_NAMED_FILES], *counted])}.")


def reading_options(settings: Settings) -> tuple[Ocr | None, str | None]:
    """All that decides a file's text, beside its name and content."""
    program = shutil.which("tesseract")
    languages, data = settings.ocr_languages, os.environ.get("TESSDATA_PREFIX")
    ocr = Ocr(program=os.path.realpath(program), languages=languages, data=data) if program else None
    return ocr, settings.legacy_encoding


class _Reader(Parser):
    def __init__(self, settings: Settings) -> None:
        self._ocr, _ = reading_options(settings)
        super().__init__(settings, read_only=_files_of(self._ocr) if self._ocr else None)

    async def read(self, data: bytes, name: str, markup: bool = False) -> Document:
        kind, encoding = kind_of(name, data), self._settings.legacy_encoding
        if kind is None or (markup and kind == "html"):
            return Document(pages=[await asyncio.to_thread(decode, data, name, encoding)])
        all_headers = markup and kind == "mail"
        key = (await asyncio.to_thread(digest_of, data), name, self._ocr, encoding, all_headers)
        if (document := _kept.pop(key, None)) is None:
            document = await self.call(name, read_document, data, name, encoding, self._ocr, all_headers)
            self._settings.enforce("max_result_bytes", sum(map(len, document.pages)), f"the text of {name}")
        _kept[key] = document
        while len(_kept) > _KEPT_DOCUMENTS or sum(len(p) for d in _kept.values() for p in d.pages) > _KEPT_CHARACTERS:
            _kept.popitem(last=False)
        return document


def _files_of(ocr: Ocr) -> dict[PurePosixPath, Path]:
    """What a Tesseract that is not the system's needs in the sandbox."""
    prefix = Path(ocr.program).parents[1]
    own = [Path(ocr.program), prefix / "lib", prefix / "share/tessdata"]
    paths = [*([] if prefix in (Path("/usr"), Path("/usr/local")) else own), *([Path(ocr.data)] if ocr.data else [])]
    return {PurePosixPath(path): path for path in paths if path.exists()}
