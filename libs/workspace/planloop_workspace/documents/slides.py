"""PowerPoint files: each slide's text, tables, charts, diagrams and notes."""

import io
from collections.abc import Iterator
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.blocks import Block, Cell, Span, Table, lay_out, marked_text, numeral, text_of

_A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_CHART = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"
_R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


def read_slides(data: bytes, name: str) -> list[list[Block]]:
    import pptx

    if not data.startswith(b"PK"):
        raise PlanloopError("bad_document", f"{name} is damaged, has a password, or is an old .ppt; save it as .pptx")
    return [list(_slide(slide)) for slide in pptx.Presentation(io.BytesIO(data)).slides]


def _slide(slide: Any) -> Iterator[Block]:
    if slide.element.get("show") in ("0", "false"):
        yield "[A hidden slide.]"
    title = slide.shapes.title
    if title is not None and (text := text_of(_blocks(title.element, slide.part))):
        yield f"# {' '.join(text.split())}"
    for element in slide.shapes.element:
        if title is None or element is not title.element:
            yield from _blocks(element, slide.part)
    notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    if notes is not None and (text := text_of(_blocks(notes.element, slide.part))):
        yield f"Notes: {text}"


def _blocks(parent: Any, part: Any) -> Iterator[Block]:
    from pptx.oxml import parse_xml

    counts: dict[int, int] = {}
    for element in parent:
        if element.tag == f"{_A}p":
            if text := marked_text(_spans(element)):
                yield _label(element, counts) + text
        elif element.tag == f"{_A}tbl":
            yield lay_out([list(_cells(row, part)) for row in element.iter(f"{_A}tr")])
        elif element.tag == f"{_CHART}chart" and element.get(f"{_R}id"):
            yield from _chart(parse_xml(part.related_part(element.get(f"{_R}id")).blob), part)
        elif diagram := element.get(f"{_R}dm"):
            yield from _blocks(parse_xml(part.related_part(diagram).blob), part)
        elif not str(element.tag).endswith("}Fallback"):
            yield from _blocks(element, part)


def _spans(paragraph: Any) -> Iterator[Span]:
    for run in paragraph:
        style: Any = next((each.attrib for each in run.iterchildren(f"{_A}rPr")), {})
        height = float(style.get("baseline", "0").rstrip("%"))
        yield Span(
            "\n" if run.tag == f"{_A}br" else run.findtext(f"{_A}t") or "",
            style.get("strike", "noStrike") != "noStrike",
            "raised" if height > 0 else "lowered" if height < 0 else "",
        )


def _label(paragraph: Any, counts: dict[int, int]) -> str:
    """`counts` has the last number at each level, and is brought up to date."""
    style, numbering = paragraph.find(f"{_A}pPr"), paragraph.find(f"{_A}pPr/{_A}buAutoNum")
    depth = 0 if style is None else int(style.get("lvl", 0))
    for level in [level for level in counts if level > depth or (level == depth and numbering is None)]:
        del counts[level]
    if numbering is None:
        return ""
    counts[depth] = counts.get(depth, int(numbering.get("startAt", 1)) - 1) + 1
    kind = numbering.get("type", "")
    number = numeral(counts[depth], _NUMERALS.get(kind[:7], "1"))
    return f"({number}) " if "ParenBoth" in kind else f"{number}) " if "ParenR" in kind else f"{number}. "


def _cells(row: Any, part: Any) -> Iterator[Cell]:
    for cell in row.iter(f"{_A}tc"):
        if not {cell.get("hMerge"), cell.get("vMerge")} & {"1", "true"}:
            yield Cell(text_of(_blocks(cell, part)), int(cell.get("gridSpan", 1)), int(cell.get("rowSpan", 1)))


def _chart(root: Any, part: Any) -> Iterator[Block]:
    """Its titles, and the figures that were saved with it."""

    def points(series: Any, *tags: str) -> dict[int, str]:
        found = (point for tag in tags for point in series.iterfind(f"{_CHART}{tag}//{_CHART}pt"))
        return {int(point.get("idx")): point.findtext(f"{_CHART}v") or "" for point in reversed(list(found))}

    yield from _blocks(root, part)
    if all_series := list(root.iter(f"{_CHART}ser")):
        categories = points(all_series[0], "cat", "xVal")
        columns = [points(series, "val", "yVal") for series in all_series]
        names = [series.findtext(f"{_CHART}tx//{_CHART}v") or "" for series in all_series]
        places = sorted({place for column in columns for place in column})
        rows = [[categories.get(at, ""), *(column.get(at, "") for column in columns)] for at in places]
        yield Table([["Category", *names], *rows])
