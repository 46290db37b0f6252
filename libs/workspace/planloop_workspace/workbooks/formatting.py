"""Gives cells a font, a fill or a number format, and freezes a header."""

from planloop_workspace.editing.model import CellFormat
from planloop_workspace.workbooks.areas import address
from planloop_workspace.workbooks.package import Element, discard, new_element, tag_of
from planloop_workspace.workbooks.sheets import Sheet
from planloop_workspace.workbooks.styles import Styles

_FONT_ORDER = ("b", "i", "strike", "condense", "extend", "outline", "shadow", "u", "vertAlign", "sz", "color")


def formatted(styles: Styles, style: str, wanted: CellFormat) -> str:
    """A style like this one, but for what is wanted."""
    if wanted.number_format is not None:
        style = styles.with_format(style, wanted.number_format)
    if (wanted.bold, wanted.italic, wanted.color) != (None, None, None):
        style = styles.with_part(style, "font", lambda font: _change_font(font, wanted))
    if wanted.fill is not None:
        style = styles.with_part(style, "fill", lambda fill: _change_fill(fill, f"FF{wanted.fill}"))
    return style


def _change_font(font: Element, wanted: CellFormat) -> None:
    for tag, value in (("b", wanted.bold), ("i", wanted.italic), ("color", wanted.color)):
        if value is not None:
            for old in font.findall(f"{{*}}{tag}"):
                discard(old)
            if value:
                font.append(new_element(font, tag, **({"rgb": f"FF{value}"} if tag == "color" else {})))
    font[:] = sorted(font, key=lambda each: (*_FONT_ORDER, tag_of(each)).index(tag_of(each)))


def _change_fill(fill: Element, rgb: str) -> None:
    fill[:] = [pattern := new_element(fill, "patternFill", patternType="solid")]
    pattern.append(new_element(fill, "fgColor", rgb=rgb))


def freeze_rows(sheet: Sheet, rows: int) -> None:
    """Columns that are frozen stay so."""
    root = sheet.root
    if (views := root.find("{*}sheetViews")) is None:
        place = len(list(root.iterchildren("{*}sheetPr", "{*}dimension")))
        root.insert(place, views := new_element(root, "sheetViews"))
        views.append(new_element(root, "sheetView", workbookViewId="0"))
    for view in views.iterfind("{*}sheetView"):
        old = view.find("{*}pane")
        columns = int(float(old.get("xSplit", 0))) if old is not None and old.get("state") == "frozen" else 0
        for each in list(view.iterchildren("{*}pane", "{*}selection")):
            discard(each)
        view.attrib.pop("topLeftCell", None)
        split = {"xSplit": str(columns)} if columns else {}
        corner, active = address(rows + 1, columns + 1), "bottomRight" if columns else "bottomLeft"
        pane = {**split, "ySplit": str(rows), "topLeftCell": corner, "activePane": active, "state": "frozen"}
        view.insert(0, new_element(root, "pane", **pane))
