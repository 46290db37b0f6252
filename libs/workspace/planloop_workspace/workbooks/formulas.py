"""A formula as the references in it and the text between them, so that they can change and the rest stay as typed."""

import functools
import itertools
import re
from typing import NamedTuple

from planloop_workspace.workbooks.areas import MAX_COLUMN, MAX_ROW, Area, Place, column_letters, column_number

_STRING = r'"(?:[^"]|"")*"'
_CELL = r"\$?[A-Za-z]{1,3}\$?\d{1,7}"
_IN_BRACKETS = r"(?:'.|[^\[\]'])"
_TOKEN = re.compile(
    rf"""{_STRING}
    | (?P<prefix>(?:'(?:[^']|'')+'|(?:\[\d+\])?[\w.]+(?::[\w.]+)?|\[\d+\])!)?
      (?: (?P<area>{_CELL}(?::(?P=prefix)?{_CELL})?|\$?[A-Za-z]{{1,3}}:\$?[A-Za-z]{{1,3}}|\$?\d+:\$?\d+)(?![\w.(\[])
        | (?P<table>[\w.\\]*)\[(?P<inside>(?:{_IN_BRACKETS}|\[{_IN_BRACKETS}*\])*)\]
        | [\w.]+\( | \d[\d.]*(?:[Ee][-+]?\d+)? | \#[A-Z][A-Z/0_]*[!?]? | (?i:TRUE|FALSE)(?![\w.])
        | (?P<name>[\w\\][\w.?\\]*) )""",
    re.VERBOSE,
)
_ITEM = re.compile(rf"\[({_IN_BRACKETS}*)\]|([^\s,:\[][^,:\[]*)")
_PLAIN_CELL = re.compile(r"([A-Z]{1,2})([1-9]\d{0,5})")
_LOOSE = (False,) * 4
_PUNCTUATION = re.compile(rf"{_STRING}|([\w.]*)\(|[),{{}}]")
_FUNCTION_PREFIX = re.compile(r"_xl(?:fn|ws)\.", re.IGNORECASE)


class Range(NamedTuple):
    """A reference by address."""

    prefix: str
    """The sheet as it is written, with its "!", or nothing."""
    area: Area
    fixed: tuple[bool, ...]
    """Which sides of the area stay when the formula is copied."""
    form: str
    """One of "cell", "cells", "rows" and "columns"."""

    def __str__(self) -> str:
        top, left, bottom, right = ["$" * fixed for fixed in self.fixed]
        area = self.area
        if self.form == "rows":
            return f"{self.prefix}{top}{area.top}:{bottom}{area.bottom}"
        if self.form == "columns":
            return f"{self.prefix}{left}{column_letters(area.left)}:{right}{column_letters(area.right)}"
        first = f"{self.prefix}{left}{column_letters(area.left)}{top}{area.top}"
        if self.form == "cell" and area.is_cell:
            return first
        return f"{first}:{right}{column_letters(area.right)}{bottom}{area.bottom}"

    def at(self, area: Area) -> "Range":
        return Range(self.prefix, area, self.fixed, self.form)

    def copied(self, down: int, across: int) -> "Range":
        """Past the sheet's edge it comes round to the other side, which is how names refer to cells above them."""
        (top, left, bottom, right), fixed = self.area, self.fixed
        return self.at(
            Area(
                top if fixed[0] else (top + down - 1) % MAX_ROW + 1,
                left if fixed[1] else (left + across - 1) % MAX_COLUMN + 1,
                bottom if fixed[2] else (bottom + down - 1) % MAX_ROW + 1,
                right if fixed[3] else (right + across - 1) % MAX_COLUMN + 1,
            )
        )


class Structured(NamedTuple):
    """A reference to part of an Excel table, such as Sales[[#This Row],[Price]]."""

    prefix: str
    table: str
    parts: tuple[str, ...]
    columns: tuple[str, ...]
    """None, one, or the first and last of several."""
    written: str

    def __str__(self) -> str:
        return self.written

    def of(self, columns: tuple[str, ...]) -> "Structured":
        """The same reference to other columns."""
        if columns == self.columns:
            return self
        span = ":".join("[" + re.sub(r"([\[\]#'@])", r"'\1", column) + "]" for column in columns)
        if self.parts or len(columns) > 1:
            span = "[" + ",".join([*(f"[{part}]" for part in self.parts), span]) + "]"
        return self._replace(columns=columns, written=f"{self.prefix}{self.table}{span}")


class Name(NamedTuple):
    prefix: str
    name: str

    def __str__(self) -> str:
        return self.prefix + self.name


Reference = Range | Structured | Name


class Formula(NamedTuple):
    between: tuple[str, ...]
    """The text before, between and after the references."""
    references: tuple[Reference, ...]

    def __str__(self) -> str:
        pairs = zip(self.references, self.between[1:], strict=True)
        return self.between[0] + "".join([f"{reference}{text}" for reference, text in pairs])

    def copied(self, down: int, across: int) -> "Formula":
        """As it reads when it is copied to another cell."""
        moved = [each.copied(down, across) if isinstance(each, Range) else each for each in self.references]
        return Formula(self.between, tuple(moved))

    def pattern(self, place: Place) -> "Formula":
        """Equal for formulas that are copies of each other."""
        return self.copied(1 - place[0], 1 - place[1])


class Argument(NamedTuple):
    """Where a reference stands in its formula."""

    function: str
    position: int
    """From 0."""
    call: tuple[str, int] = ("", 0)
    """The innermost function that is no mere bracket, and a number that tells it from other calls of that function."""


def parse_formula(text: str) -> Formula:
    between, references, end = [], [], 0
    for token in _TOKEN.finditer(text):
        if token.lastgroup not in (None, "prefix"):
            between.append(text[end : token.start()])
            references.append(_reference(token[0]))
            end = token.end()
    return Formula(_shared((*between, text[end:])), tuple(references))


@functools.lru_cache(4096)
def _shared(between: tuple[str, ...]) -> tuple[str, ...]:
    """One object for all the copies of a formula, to save memory."""
    return between


@functools.lru_cache(4096)
def _reference(text: str) -> Reference:
    if plain := _PLAIN_CELL.fullmatch(text):
        row, column = int(plain[2]), column_number(plain[1])
        return Range("", Area(row, column, row, column), _LOOSE, "cell")
    token = _TOKEN.match(text)
    assert token
    prefix = token["prefix"] or ""
    if token["inside"] is not None:
        inside = token["inside"]
        this_row = ("#This Row",) if inside.startswith("@") else ()
        inside = inside.removeprefix("@")
        is_list = inside.lstrip().startswith("[")
        items = [held or bare.strip() for held, bare in _ITEM.findall(inside)] if is_list else [inside] * bool(inside)
        columns = tuple(re.sub("'(.)", r"\1", item) for item in items if not item.startswith("#"))
        return Structured(prefix, token["table"], (*this_row, *(i for i in items if i.startswith("#"))), columns, text)
    if token["name"]:
        return Name(prefix, token["name"])
    written = token["area"].replace(prefix, "")
    area = Area.parse(written)
    if area.right > MAX_COLUMN or area.bottom > MAX_ROW or not area.top:
        return Name(prefix, written)
    first, colon, last = written.partition(":")
    last = last or first
    if first.lstrip("$").isdigit():
        return Range(prefix, area, ("$" in first, True, "$" in last, True), "rows")
    if first.lstrip("$").isalpha():
        return Range(prefix, area, (True, "$" in first, True, "$" in last), "columns")
    fixed = ("$" in first[1:], first[0] == "$", "$" in last[1:], last[0] == "$")
    return Range(prefix, area, fixed, "cells" if colon else "cell")


@functools.lru_cache(4096)
def sheet_of(prefix: str) -> str:
    """The name in a reference's prefix."""
    return prefix[1:-2].replace("''", "'") if prefix.startswith("'") else prefix[:-1]


def prefix_of(sheet: str) -> str:
    return "'" + sheet.replace("'", "''") + "'!"


def plain_name(function: str) -> str:
    return _FUNCTION_PREFIX.sub("", function).upper()


@functools.lru_cache(4096)
def functions_in(between: tuple[str, ...]) -> frozenset[str]:
    return frozenset(plain_name(name) for text in between for name in _PUNCTUATION.findall(text) if name)


@functools.lru_cache(4096)
def arguments_in(between: tuple[str, ...]) -> tuple[Argument, ...]:
    """For each reference, the innermost function or bracket around it."""
    found, open_calls = [], [Argument("", 0)]
    numbers = itertools.count()
    for text in between[:-1]:
        for mark in _PUNCTUATION.finditer(text):
            if mark[0] == ",":
                open_calls[-1] = open_calls[-1]._replace(position=open_calls[-1].position + 1)
            elif mark[0] in ")}":
                open_calls = open_calls[:-1] or open_calls
            elif not mark[0].startswith('"'):
                name = plain_name(mark[1] or "")
                open_calls.append(Argument(name, 0, (name, next(numbers)) if name else open_calls[-1].call))
        found.append(open_calls[-1])
    return tuple(found)


@functools.lru_cache(4096)
def later_argument(between: tuple[str, ...], reference: int, later: int) -> tuple[int, int, int] | None:
    """Where an argument after a reference starts: its piece of `between`, and the start and end of it in that piece."""
    depth = 0
    for piece, text in enumerate(between[reference + 1 :], reference + 1):
        start = None
        for mark in _PUNCTUATION.finditer(text):
            if start is not None and not depth and mark[0] in ",)":
                return piece, start, mark.start()
            depth += mark[0].endswith(("(", "{")) - (mark[0] in ")}")
            if depth < 0:
                return None
            if mark[0] == "," and not depth and not (later := later - 1):
                start = mark.end()
        if start is not None:
            return piece, start, len(text)
    return None
