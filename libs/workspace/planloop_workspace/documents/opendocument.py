"""OpenDocument text and slides, as they look with all tracked changes accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.blocks import (
    Block,
    Cell,
    Span,
    Table,
    comment_line,
    lay_out,
    marked_text,
    numeral,
    text_of,
)

_OFFICE, _TEXT, _TABLE, _STYLE, _DRAW, _SLIDE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "text", "table", "style", "drawing", "presentation")
)
_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
_MARKS = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n", f"{_TEXT}s": " "}
_LEFT_OUT = (f"{_TEXT}tracked-changes", f"{_TEXT}number", f"{_TEXT}note-citation", f"{_OFFICE}forms")
_MAX_REPEATS = 1000


def read_opendocument(data: bytes, name: str) -> list[list[Block]]:
    """A page for each slide, or one for a text."""
    from lxml import etree  # type: ignore[import-untyped, unused-ignore]

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
        if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise PlanloopError("bad_document", f"{name} needs a password; save a copy without one")
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        content = etree.fromstring(archive.read("content.xml"), parser)
        styles = etree.fromstring(archive.read("styles.xml") if "styles.xml" in names else b"<none/>", parser)
    reader = _Reader(styles, content)
    if slides := list(content.iter(f"{_DRAW}page")):
        return [reader.page([slide]) for slide in slides]
    headers, footers = (list(styles.iter(f"{_STYLE}{tag}")) for tag in ("header", "footer"))
    return [reader.page([*headers, *content.iter(f"{_OFFICE}body"), *footers])]


class _Reader:
    def __init__(self, *roots: Any) -> None:
        def named(tag: str) -> dict[str, Any]:
            return {each.get(f"{_STYLE}name"): each for root in roots for each in root.iter(tag)}

        self._styles, self._lists = named(f"{_STYLE}style"), named(f"{_TEXT}list-style")
        self._outline = next(iter(named(f"{_TEXT}outline-style").values()), None)
        self._heading_counts: dict[int, int] = {}
        self._list_counts: dict[str | None, dict[int, int]] = {}
        self._asides: list[str] = []

    def page(self, parts: list[Any]) -> list[Block]:
        self._asides = []
        return [*(block for part in parts for block in self._blocks(part)), *self._asides]

    def _blocks(self, parent: Any) -> Iterator[Block]:
        for element in parent:
            yield from self._block(element)

    def _block(self, element: Any, label: str = "") -> Iterator[Block]:
        if element.tag in (f"{_TEXT}p", f"{_TEXT}h"):
            level = min(int(element.get(f"{_TEXT}outline-level", 1)), 9) if element.tag == f"{_TEXT}h" else 0
            if level and not label and element.get(f"{_TEXT}is-list-header") != "true":
                label = _label(self._outline, level, self._heading_counts, element.get(f"{_TEXT}start-value"))
            framed: list[Block] = []
            if text := marked_text(self._spans(element, Span(""), framed)):
                yield " ".join(filter(None, ["\n" * bool(level) + "#" * level, label, text]))
            yield from framed
        elif element.tag == f"{_TEXT}list":
            yield from self._list(element)
        elif element.tag == f"{_TABLE}table":
            yield self._table(element)
        elif element.tag == f"{_OFFICE}annotation":
            author = element.findtext("{http://purl.org/dc/elements/1.1/}creator") or ""
            self._asides.append(comment_line(author, "", text_of(self._blocks(element))))
        elif element.tag == f"{_SLIDE}notes":
            if text := text_of(self._blocks(element)):
                yield f"Notes: {text}"
        elif element.get(f"{_SLIDE}class") == "title":
            if text := text_of(self._blocks(element)):
                yield f"# {' '.join(text.split())}"
        elif element.tag not in _LEFT_OUT and element.get(f"{_SLIDE}class") != "page-number":
            yield from self._blocks(element)

    def _list(self, element: Any) -> Iterator[Block]:
        style = element.get(f"{_TEXT}style-name")
        continued = element.get(f"{_TEXT}continue-list")
        if not continued and element.get(f"{_TEXT}continue-numbering") == "true":
            continued = style
        counts = self._list_counts.get(continued, {}) if continued else {}
        self._list_counts[style] = self._list_counts[element.get(_XML_ID)] = counts
        yield from self._items(element, self._lists.get(style), 1, counts)

    def _items(self, parent: Any, style: Any, level: int, counts: dict[int, int]) -> Iterator[Block]:
        for item in parent:
            is_due = item.tag == f"{_TEXT}list-item"
            for element in item:
                if element.tag == f"{_TEXT}list":
                    inner = self._lists.get(element.get(f"{_TEXT}style-name"), style)
                    yield from self._items(element, inner, level + 1, counts)
                elif is_due and element.tag in (f"{_TEXT}p", f"{_TEXT}h"):
                    label = "-" if style is None else _label(style, level, counts, item.get(f"{_TEXT}start-value"))
                    yield from self._block(element, label)
                    is_due = False
                else:
                    yield from self._block(element)

    def _table(self, table: Any) -> Table:
        def count(element: Any, name: str) -> int:
            return min(int(element.get(f"{_TABLE}number-{name}", 1)), _MAX_REPEATS)

        rows = []
        for row in table.iter(f"{_TABLE}table-row"):
            if next(row.iterancestors(table.tag)) is table:
                cells = []
                for cell in row.iterchildren(f"{_TABLE}table-cell"):
                    spans = count(cell, "columns-spanned"), count(cell, "rows-spanned")
                    cells += [Cell(text_of(self._blocks(cell)), *spans)] * count(cell, "columns-repeated")
                rows += [[replace(cell) for cell in cells] for _ in range(count(row, "rows-repeated"))]
        return lay_out(rows)

    def _spans(self, parent: Any, around: Span, framed: list[Block]) -> Iterator[Span]:
        """Adds to `framed` what is in the frames that it anchors."""
        style = self._styled(around, parent.get(f"{_TEXT}style-name"))
        yield replace(style, text=re.sub(r"[ \t\r\n]+", " ", parent.text or ""))
        for element in parent:
            if element.tag in _MARKS:
                yield replace(style, text=_MARKS[element.tag] * min(int(element.get(f"{_TEXT}c", 1)), _MAX_REPEATS))
            elif element.tag == f"{_TEXT}note":
                label = f"[^{element.findtext(f'{_TEXT}note-citation') or ''}]"
                self._asides.append(f"{label}: {text_of(self._blocks(element))}")
                yield Span(label)
            elif element.tag == f"{_OFFICE}annotation" or (str(element.tag).startswith(_DRAW)):
                framed += self._block(element)
            else:
                yield from self._spans(element, style, framed)
            yield replace(style, text=re.sub(r"[ \t\r\n]+", " ", element.tail or ""))

    def _styled(self, span: Span, name: str | None, depth: int = 0) -> Span:
        if (style := self._styles.get(name or "")) is None or depth > len(self._styles):
            return span
        span = self._styled(span, style.get(f"{_STYLE}parent-style-name"), depth + 1)
        for properties in style.iterchildren(f"{_STYLE}text-properties"):
            if line := properties.get(f"{_STYLE}text-line-through-style"):
                span = replace(span, is_struck=line != "none")
            if height := properties.get(f"{_STYLE}text-position", "").partition(" ")[0]:
                is_lowered = height == "sub" or height.startswith("-")
                span = replace(span, position="" if height in ("0", "0%") else "lowered" if is_lowered else "raised")
        return span


def _label(style: Any, level: int, counts: dict[int, int], start: str | None) -> str:
    """`counts` has the last number at each level, and is brought up to date."""
    levels = {} if style is None else {int(each.get(f"{_TEXT}level", 0)): each for each in style}
    if (own := levels.get(level)) is None:
        return ""
    counts[level] = int(start) if start else counts.get(level, int(own.get(f"{_TEXT}start-value", 1)) - 1) + 1
    for below in [below for below in counts if below > level]:
        del counts[below]
    if (form := own.get(f"{_STYLE}num-format")) is None:
        return "-"
    if not form:
        return ""
    shown = [each for each in sorted(levels) if level - int(own.get(f"{_TEXT}display-levels", 1)) < each <= level]
    number = ".".join(numeral(counts.setdefault(each, 1), levels[each].get(f"{_STYLE}num-format")) for each in shown)
    return f"{own.get(f'{_STYLE}num-prefix', '')}{number}{own.get(f'{_STYLE}num-suffix', '')}".strip()
