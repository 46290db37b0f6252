"""A worksheet's cells, held as light objects, since an XML tree takes a kilobyte for each."""

import io
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from xml.sax.saxutils import escape, quoteattr

from lxml import etree  # type: ignore[import-untyped, unused-ignore]

from planloop_workspace.workbooks.areas import Area, Place, column_letters, column_number
from planloop_workspace.workbooks.formulas import Formula, parse_formula
from planloop_workspace.workbooks.package import Element, Package, is_on, serialized, tag_of

_REFERRING_TAG = re.compile(rb"<(?:\w+:)?(?:f|formula\d?|cfvo|hyperlink)[\s>/]|^\xff\xfe|^\xfe\xff")
_EMPTY_DATA = re.compile(rb"<((?:\w+:)?sheetData)\b([^>]*)/>")


@dataclass(slots=True, eq=False)
class Cell:
    style: str = "0"
    kind: str = "n"
    """The file's own word: n, s, str, inlineStr, b, e or d."""
    text: str | None = None
    """The saved value as the file has it."""
    formula: Formula | None = None
    formula_attributes: dict[str, str] | None = None
    attributes: dict[str, str] | None = None
    rich_text: str | None = None
    """The XML of an inline string that has formats of its own."""

    @property
    def is_empty(self) -> bool:
        return self.text is None and self.formula is None

    @property
    def array(self) -> Area | None:
        """The cells that its formula fills, if that is an array formula or a what-if table."""
        attributes = self.formula_attributes
        return Area.parse(attributes["ref"]) if attributes and attributes.get("t") in ("array", "dataTable") else None


@dataclass(slots=True)
class Row:
    attributes: dict[str, str] = field(default_factory=dict)
    cells: dict[int, Cell] = field(default_factory=dict)


class Sheet:
    def __init__(self, package: Package, name: str, part: str) -> None:
        self.package, self.name, self.part = package, name, part
        self.changed = False
        """Set by whoever changes its cells."""

    @cached_property
    def _parsed(self) -> tuple[Element, dict[int, Row], bytes]:
        rows: dict[int, Row] = {}
        shared: dict[str, tuple[Formula, Place]] = {}
        number = 0
        source = io.BytesIO(self.package.read(self.part))
        events = etree.iterparse(source, tag="{*}row", resolve_entities=False, huge_tree=True, remove_comments=True)
        for _, element in events:
            if tag_of(element.getparent()) == "sheetData":
                attributes = dict(element.attrib)
                number = int(attributes.pop("r", number + 1))
                attributes.pop("spans", None)
                rows[number] = Row(attributes, _read_cells(element, number, shared))
                element.clear()
        data = events.root.find("{*}sheetData")
        data.text = None
        del data[:]
        return events.root, rows, serialized(events.root)

    @property
    def root(self) -> Element:
        """The sheet's XML without its rows. Changes to it are saved."""
        return self._parsed[0]

    @property
    def rows(self) -> dict[int, Row]:
        return self._parsed[1]

    @cached_property
    def may_refer_to_cells(self) -> bool:
        """A sheet of plain data need not be parsed to learn that it holds no formula."""
        return bool(_REFERRING_TAG.search(self.package.read(self.part)))

    def get(self, row: int, column: int) -> Cell | None:
        found = self.rows.get(row)
        return found.cells.get(column) if found else None

    def cell(self, row: int, column: int) -> Cell:
        """Makes it where there is none, in the style that its row or column gives it."""
        line = self.rows.setdefault(row, Row())
        if column not in line.cells:
            line.cells[column] = Cell(self.style_at(row, column))
        return line.cells[column]

    def style_at(self, row: int, column: int) -> str:
        line = self.rows.get(row) or Row()
        if column in line.cells:
            return line.cells[column].style
        if is_on(line.attributes.get("customFormat")):
            return line.attributes.get("s", "0")
        spans = self.root.iterfind("{*}cols/{*}col")
        return next((c.get("style", "0") for c in spans if int(c.get("min")) <= column <= int(c.get("max"))), "0")

    def cells(self) -> Iterator[tuple[int, int, Cell]]:
        return ((number, column, cell) for number, row in self.rows.items() for column, cell in row.cells.items())

    def formulas(self) -> list[tuple[int, int, Cell, Formula]]:
        if not self.may_refer_to_cells:
            return []
        return [(row, column, cell, cell.formula) for row, column, cell in self.cells() if cell.formula]

    def unshare(self) -> None:
        """Gives each cell its own formula, since cells can share one only while they are copies of each other."""
        self.changed = True
        for _, _, cell, _ in self.formulas():
            if cell.formula_attributes and cell.formula_attributes.get("t") == "shared":
                kept = {key: value for key, value in cell.formula_attributes.items() if key not in ("t", "si", "ref")}
                cell.formula_attributes = kept or None

    def save(self) -> None:
        if "_parsed" not in vars(self) or not (self.changed or serialized(self.root) != self._parsed[2]):
            return
        writer = RowWriter(self.root.find("{*}sheetData").prefix, self.root.nsmap)
        rows = "".join([writer.row(number, row) for number, row in sorted(self.rows.items())]).encode()
        filled = _EMPTY_DATA.sub(lambda tag: b"<%s%s>%s</%s>" % (tag[1], tag[2], rows, tag[1]), serialized(self.root))
        self.package.write(self.part, filled)


def _read_cells(row: Element, number: int, shared: dict[str, tuple[Formula, Place]]) -> dict[int, Cell]:
    cells, column = {}, 0
    for element in row.iterchildren("{*}c"):
        attributes = dict(element.items())
        place = attributes.pop("r", None)
        column = column_number(place.rstrip("0123456789")) if place else column + 1
        cell = cells[column] = Cell(sys.intern(attributes.pop("s", "0")), sys.intern(attributes.pop("t", "n")))
        cell.attributes = attributes or None
        for child in element:
            tag = child.tag[-2:]
            if tag == "}v":
                cell.text = child.text or ("" if cell.kind == "str" else cell.text)
            elif tag == "}f":
                _read_formula(cell, child, (number, column), shared)
            elif tag == "is" and len(child) == 1 and child[0].tag.endswith("}t"):
                cell.text = child[0].text or ""
            elif tag == "is":
                cell.text = string_text(child)
                cell.rich_text = etree.tostring(child, encoding="unicode", with_tail=False)
    return cells


def _read_formula(cell: Cell, element: Element, place: Place, shared: dict[str, tuple[Formula, Place]]) -> None:
    cell.formula_attributes = dict(element.items()) or None
    is_shared = element.get("t") == "shared"
    if is_shared and not element.text:
        formula, origin = shared[element.get("si")]
        cell.formula = formula.copied(place[0] - origin[0], place[1] - origin[1])
    elif element.text or cell.array:
        cell.formula = parse_formula(element.text or "")
        if is_shared:
            shared[element.get("si")] = cell.formula, place


def string_text(item: Element) -> str:
    """Without the phonetic guides that Japanese text may carry."""
    return "".join([text.text or "" for text in item.iter("{*}t") if not text.getparent().tag.endswith("}rPh")])


class RowWriter:
    def __init__(self, prefix: str | None = None, namespaces: dict[str | None, str] | None = None) -> None:
        self._prefix = f"{prefix}:" if prefix else ""
        self._prefixes = {uri: name for name, uri in (namespaces or {}).items() if name}

    def row(self, number: int, row: Row) -> str:
        cells = "".join([self._cell(number, column, cell) for column, cell in sorted(row.cells.items())])
        return f'<{self._prefix}row r="{number}"{self._attributes(row.attributes)}>{cells}</{self._prefix}row>'

    def _cell(self, row: int, column: int, cell: Cell) -> str:
        x = self._prefix
        xml = f'<{x}c r="{column_letters(column)}{row}"'
        if cell.style != "0":
            xml += f' s="{cell.style}"' if cell.style.isdigit() else f" s={quoteattr(cell.style)}"
        if cell.kind != "n":
            xml += f' t="{cell.kind}"' if cell.kind.isalpha() else f" t={quoteattr(cell.kind)}"
        xml += f"{self._attributes(cell.attributes)}>" if cell.attributes else ">"
        if cell.formula:
            attributes = cell.formula_attributes or {}
            text = "" if attributes.get("t") == "shared" and "ref" not in attributes else escape(str(cell.formula))
            xml += f"<{x}f{self._attributes(attributes)}>{text}</{x}f>"
        if cell.rich_text:
            xml += cell.rich_text
        elif cell.text is not None and cell.kind == "inlineStr":
            xml += f'<{x}is><{x}t xml:space="preserve">{_escaped(cell.text)}</{x}t></{x}is>'
        elif cell.text is not None:
            xml += f"<{x}v>{cell.text if cell.text.isdigit() else _escaped(cell.text)}</{x}v>"
        return f"{xml}</{x}c>"

    def _attributes(self, attributes: dict[str, str]) -> str:
        xml = ""
        for number, (name, value) in enumerate(attributes.items()):
            if name.startswith("{"):
                uri, _, local = name[1:].partition("}")
                prefix = "xml" if uri.endswith("/XML/1998/namespace") else self._prefixes.get(uri)
                xml += "" if prefix else f" xmlns:n{number}={quoteattr(uri)}"
                name = f"{prefix or f'n{number}'}:{local}"
            xml += f' {name}="{value}"' if value.isalnum() else f" {name}={quoteattr(value)}"
        return xml


def _escaped(text: str) -> str:
    return escape(text).replace("\r", "&#13;")
