"""Fills a template once for each row of a table, and names the files."""

import html
import tempfile
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.convert import convert, form_of
from planloop_workspace.documents.formats import is_binary, is_word, kind_by_name
from planloop_workspace.documents.markdown import escaped
from planloop_workspace.documents.placeholders import Values, name_key, sort_placeholders
from planloop_workspace.documents.read import opening
from planloop_workspace.documents.word.filling import fill_word, word_texts
from planloop_workspace.editing.formula_guard import guarded_csv
from planloop_workspace.editing.model import TypedTable, Value
from planloop_workspace.editing.values import values_of
from planloop_workspace.tables.located import read_tables
from planloop_workspace.tables.model import Conventions
from planloop_workspace.tables.sheets.display import displayed_rows
from planloop_workspace.text import decode, encode_like

MAX_FILES = 1000
_NAMED = 10
_NOT_IN_NAMES = dict.fromkeys((*map(ord, '/\\:*?"<>|'), *range(32)), "-")
_NAME_CHARACTERS = 60


@dataclass(frozen=True)
class Filled:
    files: dict[str, bytes]
    rows: int
    warnings: list[str]


def fill(
    template: tuple[str, bytes],
    pictures: dict[str, bytes],
    path: str,
    table: tuple[str, bytes | TypedTable] | None,
    values: dict[str, str],
    conventions: Conventions,
) -> Filled:
    """`values` hold for every row. `pictures` are those that a Markdown template names."""
    name, data = template
    if is_binary(name) and not is_word(name):
        raise PlanloopError("bad_document", f"{name} cannot be a template; use a .docx, Markdown, HTML or text file")
    columns, rows, warnings = _rows_of(*table, conventions) if table else ([], [[]], [])
    if len(rows) > MAX_FILES:
        raise PlanloopError("limit_exceeded", f"{len(rows):,} rows would make more than {MAX_FILES:,} files")
    names = [*columns, *values]
    records = [dict(zip(map(name_key, names), (*row, *values.values()), strict=True)) for row in rows]
    text = "" if is_word(name) else decode(data, name, conventions.legacy_encoding)
    with opening("word", data, name):
        known, lacking, others = sort_placeholders(word_texts(data, name) if is_word(name) else [text], names)
    has = f"the columns and values are {', '.join(names)}" if names else "give a table or values"
    if lacking := lacking + sort_placeholders([path], names)[1]:
        raise PlanloopError("no_match", f"nothing fills {', '.join(lacking[:_NAMED])}; {has}")
    if not known:
        raise PlanloopError("no_match", f"{name} has no placeholder, such as {{name}} or [Name]; {has}")
    if others:
        warnings.append(f"{', '.join(others[:_NAMED])} in {name} matches no column, and was left as it is.")
    files: dict[str, bytes] = {}
    for target, record in zip(_file_names(name, path, records), records, strict=True):
        is_converted = PurePosixPath(target).suffix.lower() != PurePosixPath(name).suffix.lower()
        if is_word(name):
            made = fill_word(data, name, Values(record))
        else:
            made = _filled_text(name, data, text, record, is_converted and form_of(target) != "text", conventions)
        converted, remarks = (
            convert(name, made, target, pictures, conventions.legacy_encoding) if is_converted else ({target: made}, [])
        )
        files |= converted
        warnings += remarks
    for placeholder in known:
        if empty := [str(n) for n, record in enumerate(records, 1) if not Values(record).fill(placeholder)]:
            more = " and more" * (len(empty) > _NAMED)
            warnings.append(f"{placeholder} was left blank for row {', '.join(empty[:_NAMED])}{more}.")
    return Filled(files, len(rows), list(dict.fromkeys(warnings)))


def _filled_text(
    name: str, data: bytes, text: str, record: dict[str, str], is_markdown: bool, conventions: Conventions
) -> bytes:
    """In the template's encoding. Where that lacks a letter, in UTF-8 with a mark, which overrules a page's own."""
    if kind_by_name(name) == "html":
        record = {key: html.escape(value) for key, value in record.items()}
    elif is_markdown:
        record = {key: escaped(value) for key, value in record.items()}
    filled = Values(record).fill(text)
    if name.lower().endswith((".csv", ".tsv")):
        filled = guarded_csv(filled, name, text)
    try:
        return encode_like(filled, data, name, conventions.legacy_encoding)
    except PlanloopError:
        return filled.encode("utf-8-sig")


def _rows_of(
    name: str, source: bytes | TypedTable, conventions: Conventions
) -> tuple[list[str], list[list[str]], list[str]]:
    """The columns, the cells as the table shows them, and warnings."""
    if isinstance(source, TypedTable):
        return source.columns, source.shown, []
    with tempfile.TemporaryDirectory() as scratch:
        if not (tables := read_tables(name, source, conventions, Path(scratch), lines=True)):
            raise PlanloopError("empty_table", f"{name} is empty")
    table = tables[0]
    warnings = [remark.text for remark in table.remarks if not remark.column]
    warnings += [f"{name} holds {len(tables)} tables, and only the first was used."] * (len(tables) > 1)
    return table.columns, displayed_rows(name, source, table), warnings


def as_displayed(table: TypedTable, files: dict[str, bytes], conventions: Conventions) -> TypedTable:
    """A query's result, with each figure and date that stands in a column of the same name shown as it is there."""
    displays: dict[tuple[str, object], str] = {}
    for name, data in files.items():
        with tempfile.TemporaryDirectory() as scratch:
            sources = read_tables(name, data, conventions, Path(scratch), tidied=True)
        for source in sources:
            for values, texts in zip(source.values, displayed_rows(name, data, source), strict=True):
                for column, value, text in zip(source.columns, values, texts, strict=True):
                    if value is not None and not isinstance(value, str):
                        displays.setdefault((column, _comparable(value)), text)
    rows = (zip(table.columns, *row, strict=True) for row in zip(values_of(table), table.rows, strict=True))
    spelled = [[displays.get((column, _comparable(value)), text) for column, value, text in row] for row in rows]
    return table.model_copy(update={"spelled": spelled})


def _comparable(value: Value) -> object:
    return float(value) if isinstance(value, Decimal) else value


def _file_names(template: str, path: str, records: list[dict[str, str]]) -> list[str]:
    """A path with no ending is a folder. Rows that would share a name are numbered."""
    model = PurePosixPath(template)
    is_named = bool(sort_placeholders([path], records[0])[0]) if records else False
    if path.endswith("/") or not (PurePosixPath(path).suffix or is_named):
        path = str(PurePosixPath(path) / model.name)
    elif not PurePosixPath(path).suffix:
        path += model.suffix
    names: dict[str, str] = {}
    for number, record in enumerate(records, 1):
        safe = {key: v.translate(_NOT_IN_NAMES)[:_NAME_CHARACTERS].strip(" .") or "blank" for key, v in record.items()}
        name = PurePosixPath(Values(safe).fill(path))
        if records[1:] and not is_named:
            name = name.with_stem(f"{name.stem}-{number:0{len(str(len(records)))}}")
        copies = (str(name.with_stem(f"{name.stem}-{n}") if n > 1 else name) for n in range(1, len(records) + 2))
        free = next(copy for copy in copies if copy.casefold() not in names)
        names[free.casefold()] = free
    return list(names.values())
