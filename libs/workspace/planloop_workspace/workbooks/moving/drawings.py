"""Moves what floats over a sheet: comments, pictures, charts and controls."""

import re
from html import unescape
from xml.sax.saxutils import escape

from planloop_workspace.workbooks.areas import Area, address
from planloop_workspace.workbooks.moving.move import Move
from planloop_workspace.workbooks.moving.references import Follower
from planloop_workspace.workbooks.package import Element, discard, tag_of
from planloop_workspace.workbooks.sheets import Row, Sheet

_EMU_PER_POINT = 12_700
_USUAL_HEIGHT = 15
# Legacy drawings are often not well-formed XML.
_SHAPE = re.compile(r"<((?:\w+:)?shape)\s.*?</\1>", re.DOTALL)
_FIELD = r"(<(?:\w+:)?(?:{})>)([^<]*)"


def move_comments(follower: Follower) -> list[str]:
    """Returns the cells whose comments are deleted with them."""
    package, sheet, lost = follower.book.package, follower.sheet, {}
    for part in package.related(sheet.part, "comments") + package.related(sheet.part, "threadedComment"):
        for comment in list(package.tree(part).iter("{*}comment", "{*}threadedComment")):
            if not comment.get("ref"):
                continue
            if place := follower.move.place(*Area.parse(comment.get("ref"))[:2]):
                comment.set("ref", address(*place))
            else:
                lost[f"{sheet.name}!{comment.get('ref')}"] = True
                discard(comment)
    return list(lost)


def move_shapes(follower: Follower, sheet: Sheet) -> None:
    """The boxes of comments, and controls. Of any sheet, since a control may be linked to the one that changes."""
    package, thing = follower.book.package, f"a control on sheet {sheet.name}"

    def relink(field: re.Match[str]) -> str:
        text = unescape(field[2]).encode("latin-1", "replace").decode(errors="replace")
        followed = follower.text(text, sheet, thing)
        return field[0] if followed == text else field[1] + escape(followed).encode().decode("latin-1")

    def moved(shape: re.Match[str]) -> str:
        xml = _shape(shape[0], follower.move) if sheet is follower.sheet else shape[0]
        return re.sub(_FIELD.format("FmlaLink|FmlaRange"), relink, xml)

    for part in package.related(sheet.part, "vmlDrawing"):
        package.write(part, _SHAPE.sub(moved, package.read(part).decode("latin-1")).encode("latin-1"))
    for part in package.related(sheet.part, "ctrlProp"):
        control = package.tree(part)
        for key in {"fmlaLink", "fmlaRange"} & set(control.attrib):
            control.set(key, follower.text(control.get(key), sheet, thing))
    for part in package.related(sheet.part, "drawing"):
        for shape in package.tree(part).iterfind(".//*[@textlink]"):
            shape.set("textlink", follower.text(shape.get("textlink"), sheet, f"a text box on sheet {sheet.name}"))


def _shape(xml: str, move: Move) -> str:
    """Its rows and columns count from 0, and its anchor is a column, an offset, a row and an offset for each corner."""
    row, column, anchor = (re.search(_FIELD.format(tag), xml) for tag in ("Row", "Column", "Anchor"))
    corners = [int(number) for number in anchor[2].split(",")] if anchor else []
    if row and column:
        old = int(row[2]) + 1, int(column[2]) + 1
    elif corners:
        old = corners[2] + 1, corners[0] + 1
    else:
        return xml
    new = move.place(*old) if row and column else move.corner(*old)
    if new is None or new == old:
        return xml if new else ""
    steps = [new[1] - old[1], 0, new[0] - old[0], 0] * 2
    box = ", ".join(str(max(number + step, 0)) for number, step in zip(corners, steps, strict=False))
    for tag, text in (("Row", new[0] - 1), ("Column", new[1] - 1), ("Anchor", box)):
        xml = re.sub(_FIELD.format(tag), rf"\g<1>{text}", xml)
    return xml


def move_anchors(follower: Follower) -> list[str]:
    """Each keeps its size. One that fits in a row goes with that row. Returns the cells of those that are deleted."""
    package, sheet, move, lost = follower.book.package, follower.sheet, follower.move, []
    for root in (sheet.root, *map(package.tree, package.related(sheet.part, "drawing"))):
        for start in list(root.iter("{*}from")):
            anchor = start.getparent()
            if start.find("{*}row") is None or anchor.get("editAs") == "absolute":
                continue
            old = int(start.findtext("{*}row")) + 1, int(start.findtext("{*}col")) + 1
            belongs = tag_of(anchor) != "anchor" and anchor.find("{*}pic") is not None and _fits(anchor, sheet, old[0])
            if not (new := move.place(*old) if belongs else move.corner(*old)):
                lost.append(f"{sheet.name}!{address(*old)}")
                discard(anchor)
                continue
            for corner in anchor.iterchildren("{*}from", "{*}to"):
                for tag, step in (("{*}row", new[0] - old[0]), ("{*}col", new[1] - old[1])):
                    corner.find(tag).text = str(int(corner.findtext(tag)) + step)
    return lost


def _fits(anchor: Element, sheet: Sheet, row: int) -> bool:
    if (end := anchor.findtext("{*}to/{*}row")) is not None:
        return int(end) <= row
    height = float(sheet.rows.get(row, Row()).attributes.get("ht", _USUAL_HEIGHT)) * _EMU_PER_POINT
    return all(int(size.get("cy")) <= 1.5 * height for size in anchor.iterfind("{*}ext"))
