"""HTML files as Markdown: all the text that a browser would show, with its headings, lists and tables."""

import re
from contextlib import suppress
from typing import Any

from planloop_workspace.documents.blocks import Cell, Table, lay_out, numeral, script_marks
from planloop_workspace.text import decode

_UNSEEN = "title, script, style, template, svg, [hidden]"
_STRUCK = re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through", re.IGNORECASE)
_CSS_NUMERALS = {
    **dict.fromkeys(("lower-alpha", "lower-latin"), "a"),
    **dict.fromkeys(("upper-alpha", "upper-latin"), "A"),
    "lower-roman": "i",
    "upper-roman": "I",
    "decimal": "1",
}
_LIST_STYLE = re.compile(rf"list-style(?:-type)?\s*:[^;]*?({'|'.join(_CSS_NUMERALS)})")
_BREAKS = ("br", "p", "div", "li", "tr", "td", "th", "h1", "h2", "h3", "h4", "h5", "h6")


def read_html(data: bytes | str, name: str, legacy_encoding: str | None, styled: bool = False) -> str:
    """With `styled`, it keeps links, emphasis and pictures."""
    from markdownify import MarkdownConverter

    class Converter(MarkdownConverter):
        def convert_li(self, el: Any, text: str, parent_tags: Any) -> str:
            bullet = f"{el.get('data-label', '-')} "
            first, *rest = text.strip().split("\n")
            lines = [bullet + first, *(line and " " * len(bullet) + line for line in rest)]
            return "\n".join(lines) + "\n" if first else "\n"

    page = _page(data, name, legacy_encoding)
    for table in page.find_all("table"):
        _repeat_merged_cells(page, table)
    converter = Converter(
        heading_style="atx",
        strip=[] if styled else ["a", "b", "strong", "i", "em", "img"],
        escape_asterisks=styled,
        escape_underscores=False,
        table_infer_header=True,
    )
    text = converter.convert_soup(page).replace("\u00a0", " ")
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t]+\n", "\n", text)).strip()


def html_tables(data: bytes, name: str, legacy_encoding: str | None) -> list[Table]:
    """A table that holds others only lays out the page, if it has one row or one column."""
    page = _page(data, name, legacy_encoding)
    _flatten(page)
    tables = ((element, _table(element)) for element in page.find_all("table"))
    return [table for element, table in tables if not element.table or (table.rows[1:] and table.rows[0][1:])]


def _page(data: bytes | str, name: str, legacy_encoding: str | None) -> Any:
    """Without what is not shown, and with what only styles show put into its elements."""
    from bs4 import BeautifulSoup
    from bs4.dammit import EncodingDetector

    if isinstance(data, bytes):
        declared = EncodingDetector.find_declared_encoding(data, is_html=True)
        # Browsers read a page that says Latin-1 as Windows-1252.
        if declared in (None, "utf-8", "iso-8859-1", "us-ascii"):
            data = decode(data, name, legacy_encoding)
    page = BeautifulSoup(data, "lxml")
    _apply_style_sheets(page)
    for unseen in page.select(_UNSEEN):
        unseen.decompose()
    for struck in page.find_all("strike"):
        struck.name = "s"
    for styled in page.find_all(style=_STRUCK):
        for text in styled.find_all(string=re.compile(r"\S")):
            if not text.find_parent(("s", "del")):
                text.wrap(page.new_tag("s"))
    for script in page.find_all(("sup", "sub")):
        before, after = script.find_previous(string=True), script.next_sibling
        position = "raised" if script.name == "sup" else "lowered"
        opening, closing = script_marks(before or "", script.text, after.text if after else "", position)
        script.insert(0, opening)
        script.append(closing)
    for numbered in page.find_all("ol"):
        _label_items(numbered)
    return page


def _apply_style_sheets(page: Any) -> None:
    """Only the page's own rules that strike text out or choose a list's numerals."""
    from soupsieve import SelectorSyntaxError

    for sheet in page.find_all("style"):
        for rule in re.sub(r"(?s)/\*.*?\*/|<!--|-->", "", sheet.string or "").split("}"):
            selector, _, declarations = rule.rpartition("{")
            if _STRUCK.search(declarations) or _LIST_STYLE.search(declarations):
                with suppress(SelectorSyntaxError, NotImplementedError):
                    for element in page.select(selector):
                        element["data-sheet"] = f"{declarations};{element.get('data-sheet', '')}"
    for element in page.select("[data-sheet]"):
        element["style"] = f"{element.get('style', '')};{element['data-sheet']}"


def _whole_number(text: str | None, default: int) -> int:
    digits = re.match(r"\s*-?\d{1,9}", text or "")
    return int(digits[0]) if digits else default


def _label_items(numbered: Any) -> None:
    def numerals(element: Any) -> str | None:
        styled = _LIST_STYLE.search(element.get("style", ""))
        return _CSS_NUMERALS[styled[1]] if styled else element.get("type")

    items = [item for item in numbered.find_all("li") if item.find_parent(("ol", "ul")) is numbered]
    step = -1 if numbered.has_attr("reversed") else 1
    number = _whole_number(numbered.get("start"), len(items) if step < 0 else 1)
    for item in items:
        number = _whole_number(item.get("value"), number)
        item["data-label"] = f"{numeral(number, numerals(item) or numerals(numbered) or '1')}."
        number += step


def _rows(table: Any) -> list[Any]:
    """As they are shown: the foot comes last, wherever it is written."""
    rows = (row for row in table.find_all("tr") if row.find_parent("table") is table)
    return sorted(rows, key=lambda row: row.parent.name == "tfoot")


def _cells(row: Any) -> list[Any]:
    return [cell for cell in row.find_all(("td", "th")) if cell.find_parent("tr") is row]


def _flatten(part: Any) -> None:
    """Makes the text of its elements say what their tags do."""
    for element in part.find_all((*_BREAKS, "s", "del")):
        mark = " " if element.name in _BREAKS else "~~" * bool(element.text.strip())
        element.insert(0, mark)
        element.append(mark)


def _table(table: Any) -> Table:
    rows = _rows(table)
    laid_out = []
    for number, row in enumerate(rows):
        cells = []
        for cell in _cells(row):
            # A span of 0 reaches the end of the row's group, and no span goes past it.
            height = _whole_number(cell.get("rowspan"), 1) or len(rows)
            height = sum(other.parent is row.parent for other in rows[number : number + height])
            cells.append(Cell(" ".join(cell.text.split()), _whole_number(cell.get("colspan"), 1), height))
        laid_out.append(cells)
    return lay_out(laid_out)


def _repeat_merged_cells(page: Any, element: Any) -> None:
    if element.table or not element.select_one("[colspan], [rowspan]"):
        return
    _flatten(element)
    table = _table(element)
    for number, row in enumerate(_rows(element)):
        tag = "td" if row.td else "th"
        row.clear()
        for column, text in enumerate(table.rows[number]):
            row.append(page.new_tag(tag, string="" if column and number in table.banners else text))
