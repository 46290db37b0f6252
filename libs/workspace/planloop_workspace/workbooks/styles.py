"""The styles of cells: what their number formats mean, and copies of them with another format."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Literal

from planloop_workspace.tables.sheets.number_formats import NumberFormat, built_in_format, parse_format
from planloop_workspace.workbooks.book import Book
from planloop_workspace.workbooks.package import Element, new_element, recount
from planloop_workspace.workbooks.refusals import cannot_keep

_BUILT_IN = {"": "0", "0": "1", "@": "49"}
_FIRST_OWN_FORMAT = 164


class Styles:
    def __init__(self, book: Book) -> None:
        self._package, self._parts = book.package, book.package.related(book.part, "styles")
        self._formats: dict[str, NumberFormat] = {}
        self._derived: dict[tuple[str, str, bool], str] = {}

    @cached_property
    def _styles(self) -> list[Element]:
        return self._package.tree(self._parts[0]).findall("{*}cellXfs/{*}xf") if self._parts else []

    @cached_property
    def _codes(self) -> dict[str, str]:
        own = self._package.tree(self._parts[0]).iterfind("{*}numFmts/{*}numFmt") if self._parts else ()
        return {each.get("numFmtId"): each.get("formatCode", "") for each in own}

    def _number(self, style: str) -> str:
        return str(self._styles[int(style)].get("numFmtId", "0")) if int(style) < len(self._styles) else "0"

    def is_general(self, style: str) -> bool:
        return self._number(style) == "0" or self._codes.get(self._number(style), "").lower() == "general"

    def format(self, style: str) -> NumberFormat:
        if style not in self._formats:
            number = self._number(style)
            code = self._codes.get(number)
            self._formats[style] = built_in_format(int(number)) if code is None else parse_format(code)
        return self._formats[style]

    def with_format(self, style: str, code: str, *, unaligned: bool = False) -> str:
        """An empty code is General."""
        if not self._styles and code:
            raise cannot_keep("the workbook", "has no styles, so it cannot show dates; save it again from Excel")
        number = _BUILT_IN.get(code) or next((n for n, known in self._codes.items() if known == code), None)
        return self._derive(style, number or self._add_format(code), unaligned)

    def with_format_of(self, style: str, model: str) -> str:
        return self._derive(style, self._number(model), False)

    def with_part(self, style: str, kind: Literal["font", "fill"], change: Callable[[Element], None]) -> str:
        """With a changed copy of its font or fill."""
        if int(style) >= len(self._styles):
            raise cannot_keep("the workbook", "has no styles to format cells with; save it again from Excel")
        wanted = copy.deepcopy(self._styles[int(style)])
        parts = self._package.tree(self._parts[0]).findall(f"{{*}}{kind}s/{{*}}{kind}")
        change(part := copy.deepcopy(parts[int(wanted.get(f"{kind}Id", 0))]))
        wanted.attrib.update({f"{kind}Id": _index_among(parts, part), f"apply{kind.title()}": "1"})
        return _index_among(self._styles, wanted)

    def _add_format(self, code: str) -> str:
        root = self._package.tree(self._parts[0])
        if (listing := root.find("{*}numFmts")) is None:
            root.insert(0, listing := new_element(root, "numFmts", count="0"))
        # Conditional formats number their own formats in the same series.
        taken = (int(each.get("numFmtId")) for each in root.iter("{*}numFmt"))
        number = str(max(_FIRST_OWN_FORMAT - 1, *taken, 0) + 1)
        listing.append(new_element(listing, "numFmt", numFmtId=number, formatCode=code))
        recount(listing)
        self._codes[number] = code
        return number

    def _derive(self, style: str, number: str, unaligned: bool) -> str:
        key = style, number, unaligned
        if key not in self._derived and int(style) < len(self._styles):
            wanted = copy.deepcopy(self._styles[int(style)])
            if number != self._number(style):
                wanted.attrib.update({"numFmtId": number, "applyNumberFormat": "1"})
            for alignment in wanted.iterfind("{*}alignment") if unaligned else ():
                alignment.attrib.pop("horizontal", None)
            self._derived[key] = _index_among(self._styles, wanted)
        return self._derived.get(key, style)


def _index_among(listed: list[Element], wanted: Element) -> str:
    """Adds it, unless its like is there."""
    known = list(map(_content, listed))
    if _content(wanted) not in known:
        known.append(_content(wanted))
        listed[-1].addnext(wanted)
        listed.append(wanted)
        recount(wanted.getparent())
    return str(known.index(_content(wanted)))


def _content(style: Element) -> list[tuple[str, dict[str, str]]]:
    return [(each.tag, dict(each.attrib)) for each in style.iter()]
