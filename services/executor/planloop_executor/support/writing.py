"""Saves text as the kind of file that its name asks for."""

import asyncio
import functools
import re
from contextlib import suppress
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes, as_text
from planloop_contracts.files import check_workspace, digest_of
from planloop_executor.support.illustrating import pictures_named, with_tables
from planloop_executor.support.reading import read_bytes
from planloop_executor.tools.tables.save_table import save_table
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_workspace.documents.formats import MARKUP, is_binary, is_whole_file, is_word, kind_of, takes_text
from planloop_workspace.documents.markdown import TABLE_RULE
from planloop_workspace.documents.web_page import make_page, with_pictures
from planloop_workspace.documents.write import edit_document, make_document
from planloop_workspace.editing.formula_guard import guarded_csv
from planloop_workspace.editing.model import EDITED_SUFFIXES
from planloop_workspace.text import decode, encode_like


async def write_text(step: StepContext, path: str, text: str, replace: bool) -> str:
    """Returns the file's name. Unless `replace`, an existing file keeps what text cannot carry."""
    name, data = step.files.spelled(path), as_bytes(text)
    suffix = PurePosixPath(name).suffix.lower()
    if not replace and await _is_own_table(step, name, text):
        await save_table.function(step, name, text)
        return name
    if _is_copy(step, suffix, data) or (is_binary(name) and is_whole_file(name, data)):
        pass
    elif not is_binary(name):
        if suffix in (".csv", ".tsv"):
            own = as_text(await _existing(step, name, replace=False))
            data = as_bytes(await asyncio.to_thread(guarded_csv, text, name, own))
        data = await _text_file(step, name, data, replace)
        if suffix in (".html", ".htm") and (page := await _page(step, name, text)) != text:
            data = await _text_file(step, name, as_bytes(page), replace)
    elif not takes_text(name):
        message = f"text cannot be saved as {name}; end the path in .docx, .pdf, .xlsx, or a text format such as .md"
        raise PlanloopError("bad_path", message)
    elif suffix in (".xlsx", ".xlsm"):
        await _workbook(step, name, decode(data, f"what is to be saved as {name}"), replace)
        return name
    else:
        data = await _document(step, name, decode(data, f"what is to be saved as {name}"), replace)
    step.files.write(name, data)
    check_workspace(step.files.own, step.settings)
    return name


async def append_text(step: StepContext, path: str, text: str) -> str:
    """Adds text to an existing file, on a new line, in the file's encoding and line ends. Returns the file's name."""
    name, encoding = step.files.find(path), step.settings.legacy_encoding
    old = await step.files.read(name)
    if is_word(name):
        before = (await read_bytes(old, name, step.settings)).text
        return await write_text(step, name, f"{before.rstrip()}\n\n{text}", replace=False)
    if is_binary(name) or name.lower().endswith(".json"):
        raise PlanloopError("not_text", f"text cannot be added at the end of {name}, since that would damage it")
    before = await asyncio.to_thread(decode, old, name, encoding)
    line_end, added = with_line_ends_of(before, "\n"), with_line_ends_of(before, text)
    if before.endswith("\n"):
        added += line_end * (not added.endswith("\n"))
    elif before and not added.startswith(line_end):
        added = line_end + added
    whole = before + added
    if name.lower().endswith((".csv", ".tsv")):
        whole = await asyncio.to_thread(guarded_csv, whole, name, before)
    step.files.write(name, await asyncio.to_thread(encode_like, whole, old, name, encoding))
    check_workspace(step.files.own, step.settings)
    return name


def with_line_ends_of(other: str, text: str) -> str:
    """The text, with the line ends that most of the other text's lines have."""
    return text.replace("\r\n", "\n").replace("\n", "\r\n" if 2 * other.count("\r\n") > other.count("\n") else "\n")


async def _is_own_table(step: StepContext, name: str, text: str) -> bool:
    """Whether the text shows a table that was read from this file, whose separator, titles and nesting it lacks."""
    table = await step.table_behind(text) if name in step.files.manifest else None
    return bool(table and table.origin and name in table.origin.files and name.lower().endswith(EDITED_SUFFIXES))


def _is_copy(step: StepContext, suffix: str, data: bytes) -> bool:
    """Whether these are the bytes of a file with the same ending, whatever is in it."""
    alike = [n for n, entry in step.files.manifest.items() if entry.size == len(data) and n.lower().endswith(suffix)]
    return bool(data and alike) and digest_of(data) in map(step.files.content_digest, alike)


async def _existing(step: StepContext, name: str, replace: bool) -> bytes:
    return await step.files.read(name) if name in step.files.manifest and not replace else b""


async def _document(step: StepContext, name: str, text: str, replace: bool) -> bytes:
    old, text = await _existing(step, name, replace), await with_tables(step, text)
    pictures = await pictures_named(step, text, name)
    if b"\0" in old or b"%PDF-" in old[:1024]:
        return await parse(step.settings, name, edit_document, name, old, text, pictures)
    return await parse(step.settings, name, make_document, name, text, pictures)


async def _page(step: StepContext, name: str, text: str) -> str:
    """HTML gets the pictures and tables that it names. Markdown that has those, or a heading, becomes a page."""
    bare = functools.reduce(lambda rest, result: rest.replace(result, ""), step.table_results, text)
    is_html = _has_tags(bare) or ("</" in bare and not bare.startswith("# "))
    filled, pictures = await with_tables(step, text, is_html), await pictures_named(step, bare, name)
    if is_html:
        return await asyncio.to_thread(with_pictures, filled, pictures)
    lines = filled.splitlines()
    if pictures or any(line.startswith(("# ", "## ")) or TABLE_RULE.fullmatch(line) for line in lines):
        return await parse(step.settings, name, make_page, name, filled, pictures)
    return text


async def _workbook(step: StepContext, name: str, text: str, replace: bool) -> None:
    """Takes the text of several sheets as `read_file` gives it, and saves only the sheets that differ."""
    before: dict[str | None, str] = {}
    with suppress(PlanloopError):
        before = _sheets((await read_bytes(await _existing(step, name, replace), name, step.settings)).text)
    sheets = _sheets(text) if not before.get(None) else {None: text.strip("\r\n")}
    for title, table in sheets.items():
        if table != before.get(title):
            await save_table.function(step, name, table, sheet=title, replace=replace)
            replace = False


def _sheets(text: str) -> dict[str | None, str]:
    first, *rest = re.split(r"(?:\A|\n\n)# (.+?)(?: \(hidden sheet\))?\n", text)
    if first or len(rest) < 4:
        return {None: text.strip("\r\n")}
    return {title: table.strip("\r\n") for title, table in zip(rest[::2], rest[1::2], strict=True)}


async def _text_file(step: StepContext, name: str, data: bytes, replace: bool) -> bytes:
    """An edit of a file, which is a text that keeps one of its lines, is saved in the file's encoding."""
    entry = step.files.manifest.get(name)
    # No step can have read the text of a file that is larger than a result may be.
    if not (old := await _existing(step, name, replace or not entry or entry.size > step.settings.max_result_bytes)):
        return data
    kind, encoding = kind_of(name, old), step.settings.legacy_encoding
    if kind == "database" and kind_of(name, data) != kind:
        raise PlanloopError("cannot_keep", f"{name} is a database, which text would destroy; set replace to do that")
    try:
        text, stored = data.decode(), await asyncio.to_thread(decode, old, name, encoding)
        shown = (await read_bytes(old, name, step.settings)).text if kind in MARKUP else stored
    except (UnicodeDecodeError, PlanloopError):
        return data
    lines, stored_lines = _lines(text), _lines(stored)
    if len(lines & (_lines(shown) - stored_lines)) > len(lines & (stored_lines - _lines(shown))) and not _has_tags(
        text
    ):
        raise PlanloopError(
            "cannot_keep",
            f"{name} would lose its {'markup' if kind == 'html' else 'encoded parts and attachments'} to the text "
            "that it is read as; read it with raw, save under another name, or set replace",
        )
    if lines.isdisjoint(stored_lines) or text.startswith("\ufeff"):
        return data
    try:
        return await asyncio.to_thread(encode_like, text, old, name, encoding)
    except PlanloopError as error:
        step.warn(f"{name} is now in UTF-8: {error.message.partition(';')[0]}.")
        return data


def _lines(text: str) -> set[str]:
    return set(filter(None, map(str.strip, text.splitlines())))


def _has_tags(text: str) -> bool:
    return text.lstrip().startswith("<")
