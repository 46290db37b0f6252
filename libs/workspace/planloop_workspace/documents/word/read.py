"""Word documents, as they look with all tracked changes accepted."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.blocks import Block, Span, Table, comment_line, text_of, with_marks
from planloop_workspace.documents.word.styles import Numbering, Styles, W, find, is_on, value

_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
MARKS = {f"{W}tab": "\t", f"{W}br": "\n", f"{W}cr": "\n", f"{W}noBreakHyphen": "-"}
_NOTES = {f"{W}footnote": "", f"{W}endnote": "e"}
_FORMULA_PARTS = {
    f"{_MATH}{tag}": marks
    for tag, marks in {
        "sup": ("^(", ")"),
        "sub": ("_(", ")"),
        "num": ("(", ")/"),
        "den": ("(", ")"),
        "d": ("(", ")"),
        "rad": ("√(", ")"),
    }.items()
}
# A text box is stored twice, the second time for older programs.
_LEFT_OUT = (
    *(f"{W}{tag}" for tag in ("del", "moveFrom", "pPr", "rPr", "rt")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
_MAX_COLUMNS = 1000


@dataclass(eq=False)
class Paragraph:
    element: Any
    spans: list[Span]
    level: int = 0
    """Of a heading."""
    label: str = ""
    """Its number or bullet."""

    @property
    def prefix(self) -> str:
        return "".join(f"{part} " for part in ("#" * self.level, self.label) if part)

    @property
    def body(self) -> str:
        return "".join(span.text for span in self.spans).strip()


@dataclass(eq=False)
class WordCell:
    element: Any
    content: list["Paragraph | WordTable"] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        return text_of(block_of(part, headings=False) for part in self.content).replace("\n", ", ")


@dataclass(eq=False)
class WordTable:
    rows: dict[Any, list[WordCell]]
    """By each row's element. A merged cell stands in each place that it covers."""

    @cached_property
    def elements(self) -> list[Any]:
        return list(self.rows)

    @cached_property
    def table(self) -> Table:
        rows = list(self.rows.values())
        return Table(
            [[cell.text for cell in row] for row in rows],
            {number for number, row in enumerate(rows) if row and row[0] is row[-1]},
        )


class WordFile:
    """python-docx's own text leaves out insertions, content controls, text boxes and notes, so this walks its tree."""

    def __init__(self, data: bytes, name: str) -> None:
        import docx

        if not data.startswith(b"PK"):
            message = f"{name} is damaged, has a password, or is an old .doc; save it as .docx"
            raise PlanloopError("bad_document", message)
        self.document = docx.Document(io.BytesIO(data))
        self.styles = Styles(self.document.styles.element)
        self.roots: dict[Any, Any] = {self.document.part: self.document.element}
        """The XML of each part that was read."""
        self._numbering = Numbering(next(self._roots_of("/numbering"), None), self.styles)
        self._note_labels: dict[tuple[str, str], str] = {}
        self._commented: dict[str, str] = {}
        self._open_comments: set[str] = set()
        self.body = list(self._content(self.document.element))
        self.headers = [part for root in self._roots_of("/header") for part in self._content(root)]
        self.notes = [part for root in self._roots_of("/footnotes", "/endnotes") for part in self._notes(root)]
        self.footers = [part for root in self._roots_of("/footer") for part in self._content(root)]
        self.comments = [self._comment(each) for root in self._roots_of("/comments") for each in root]

    def blocks(self) -> list[Block]:
        def once(parts: list[Paragraph | WordTable]) -> list[Block]:
            return list(dict.fromkeys(text_of([block]) for block in map(block_of, parts)))

        return [
            *once(self.headers),
            *map(block_of, self.body),
            *map(block_of, self.notes),
            *once(self.footers),
            *self.comments,
        ]

    def tables(self) -> list[Table]:
        """A table that holds others only lays out the page, if it has one row or one column."""

        def among(parts: list[Paragraph | WordTable]) -> Iterator[Table]:
            for part in parts:
                if isinstance(part, WordTable):
                    cells = dict.fromkeys(cell for row in part.rows.values() for cell in row)
                    inner = [table for cell in cells for table in among(cell.content)]
                    if not inner or len(cells) > len(part.rows) > 1:
                        yield part.table
                    yield from inner

        return list(among(self.body))

    def _roots_of(self, *kinds: str) -> Iterator[Any]:
        from docx.oxml import parse_xml

        for link in self.document.part.rels.values():
            if link.reltype.endswith(kinds) and not link.is_external:
                part = link.target_part
                yield self.roots.setdefault(part, part.element if hasattr(part, "element") else parse_xml(part.blob))

    def _content(self, parent: Any) -> Iterator[Paragraph | WordTable]:
        for element in parent:
            if element.tag == f"{W}p":
                spans = list(with_marks(self._spans(element, value(element, "pPr/pStyle"))))
                paragraph = Paragraph(element, spans, self.styles.heading_level(element))
                is_gone = any(find(element, f"pPr/rPr/{tag}") is not None for tag in ("del", "moveFrom", "vanish"))
                if paragraph.body or not is_gone:
                    paragraph.label = self._numbering.label(element)
                if paragraph.body:
                    yield paragraph
            elif element.tag == f"{W}tbl":
                # Word shows tables with nothing between them as one.
                if getattr(element.getprevious(), "tag", None) != element.tag:
                    yield self._table(element)
            elif element.tag not in _LEFT_OUT:
                yield from self._content(element)

    def _table(self, element: Any) -> WordTable:
        rows: dict[Any, list[WordCell]] = {}
        above: list[WordCell] = []
        while element is not None and element.tag == f"{W}tbl":
            for row in _nearest(element, "tr"):
                if find(row, "trPr/del") is None:
                    rows[row] = above = self._row(row, above)
            element = element.getnext()
        width = max(map(len, rows.values()), default=0)
        for cells in rows.values():
            cells += [WordCell(None) for _ in range(width - len(cells))]
        # Rows with borders at different places share a finer grid, whose extra columns say nothing.
        kept = [
            column
            for column in range(width)
            if not column or any(cells[column] is not cells[column - 1] for cells in rows.values())
        ]
        return WordTable({row: [cells[column] for column in kept] for row, cells in rows.items()})

    def _row(self, row: Any, above: list[WordCell]) -> list[WordCell]:
        cells = [WordCell(None)] * min(int(value(row, "trPr/gridBefore") or 0), _MAX_COLUMNS)
        for element in _nearest(row, "tc"):
            cell = WordCell(element, list(self._content(element)))
            if not cell.content and value(element, "tcPr/vMerge") not in (None, "restart") and len(cells) < len(above):
                cell = above[len(cells)]
            elif not cell.content and value(element, "tcPr/hMerge") not in (None, "restart") and cells:
                cell = cells[-1]
            cells += [cell] * min(int(value(element, "tcPr/gridSpan") or 1), _MAX_COLUMNS)
        return cells

    def _spans(self, parent: Any, style: str | None) -> Iterator[Span]:
        for element in parent:
            tag = str(element.tag)
            if tag == f"{W}t" or tag in MARKS:
                if span := self._span(element, style):
                    for comment in self._open_comments:
                        self._commented[comment] += span.text
                    yield span
            elif tag == f"{W}txbxContent":
                yield Span(f"\n{text_of(map(block_of, self._content(element)))}\n", source=element)
            elif tag.removesuffix("Reference") in _NOTES:
                yield Span(self._note_label(tag.removesuffix("Reference"), element), source=element)
            elif tag == f"{W}commentRangeStart":
                self._open_comments.add(element.get(f"{W}id"))
                self._commented[element.get(f"{W}id")] = ""
            elif tag == f"{W}commentRangeEnd":
                self._open_comments.discard(element.get(f"{W}id"))
            elif tag == f"{_MATH}t":
                yield Span(element.text or "", source=element)
            elif tag not in _LEFT_OUT:
                opening, closing = _FORMULA_PARTS.get(tag, ("", "")) if len(element) else ("", "")
                yield from (Span(opening), *self._spans(element, style), Span(closing))

    def _span(self, element: Any, style: str | None) -> Span | None:
        own = {
            each.tag: each.get(f"{W}val", "on") for part in element.getparent().iterchildren(f"{W}rPr") for each in part
        }

        def setting(name: str) -> str | None:
            inherited = (self.styles.inherited(each, f"rPr/{name}") for each in (own.get(f"{W}rStyle"), style))
            return own.get(f"{W}{name}") or next(filter(None, inherited), None)

        if is_on(setting("vanish")):
            return None
        alignment = setting("vertAlign")
        # Some programs raise a few letters by a number of half-points instead.
        if (lift := own.get(f"{W}position", "")).isdigit() and int(lift) > 3 and len(element.text or "") < 5:
            alignment = "superscript"
        return Span(
            MARKS.get(element.tag) or element.text or "",
            is_on(setting("strike")) or is_on(setting("dstrike")),
            "raised" if alignment == "superscript" else "lowered" if alignment == "subscript" else "",
            element,
        )

    def _note_label(self, kind: str, element: Any) -> str:
        number = sum(other == kind for other, _ in self._note_labels) + 1
        return self._note_labels.setdefault((kind, element.get(f"{W}id")), f"[^{_NOTES[kind]}{number}]")

    def _notes(self, root: Any) -> Iterator[Paragraph | WordTable]:
        for note in root:
            content = list(self._content(note))
            label = self._note_labels.get((note.tag, note.get(f"{W}id")))
            if label and content and isinstance(content[0], Paragraph):
                content[0].label = f"{label}:"
            yield from content

    def _comment(self, comment: Any) -> str:
        text = text_of(map(block_of, self._content(comment)))
        return comment_line(comment.get(f"{W}author", ""), self._commented.get(comment.get(f"{W}id"), ""), text)


def _nearest(parent: Any, tag: str) -> Iterator[Any]:
    """The rows of a table or the cells of a row, also inside content controls."""
    for element in parent:
        if element.tag == f"{W}{tag}":
            yield element
        elif element.tag not in _LEFT_OUT:
            yield from _nearest(element, tag)


def block_of(part: Paragraph | WordTable, headings: bool = True) -> Block:
    if isinstance(part, WordTable):
        return part.table
    if not headings:
        return f"{part.label} {part.body}".lstrip()
    return "\n" * bool(part.level) + part.prefix + part.body
