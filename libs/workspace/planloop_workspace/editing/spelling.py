"""Writes a value as its column writes the others: `1.234,50 €` or `31.01.2024`."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, cached_property, partial

from planloop_workspace.editing.model import TableEdit, Value, is_number
from planloop_workspace.editing.values import single_spaced
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.located import FileTable

Example = tuple[str, Value]
"""A cell's text, and what the reader made of it."""
_EXAMPLES = 200
_AMOUNT = re.compile(r"(\D*?)([.,]?[0-9](?:[0-9.,' \u2009\u2019]*[0-9])?)(\D*)")
_CLOCKS = (
    "",
    *(f"{gap}{hour}:{{M}}{rest}" for gap in (" ", "T", ", ") for hour in ("{HH}", "{H}") for rest in ("", ":{S}")),
    *(f" {hour}:{{M}}{rest} {{p}}" for hour in ("{II}", "{I}") for rest in ("", ":{S}")),
)
_OFFSET = re.compile(r"(?<=:[0-9]{2})(?:\.[0-9]+)?( ?(?:[-+][0-9]{2}:?[0-9]{2}|Z|UTC))$")
_SIGNS = re.compile(r"[-+\u2212\u2013()]| ?[CD][Rr]\b")
_SERIAL_ZERO = date(1899, 12, 30)
_MONTHS = "January February March April May June July August September October November December"


class Spelling:
    def __init__(self, examples: Sequence[Example], decimal_mark: str = ".") -> None:
        """`decimal_mark` is the file's, for a column that shows none."""
        self._examples = examples
        self.mark = _decimal_mark_in(examples) or decimal_mark
        self._around = cache(self._surroundings)

    def __call__(self, value: Value, old: str = "") -> str:
        """`old` is the cell that it replaces, which keeps its own currency or offset from UTC."""
        if isinstance(value, bool):
            example = next((text for text, other in self._examples if isinstance(other, bool)), "")
            text = cell_text(value)
            return text.upper() if example.isupper() else text.title() if example.istitle() else text
        if isinstance(value, int | float | Decimal):
            return self._number(value if isinstance(value, Decimal) else Decimal(cell_text(value)), old)
        if isinstance(value, date):
            return self._date(value) + self._offset(old) * isinstance(value, datetime)
        if isinstance(value, time | timedelta):
            return self._clock(cell_text(value))
        return cell_text(value)

    def _clock(self, text: str) -> str:
        """`8:30` among such, for `08:30:00`."""
        texts = [text for text, value in self._examples[:_EXAMPLES] if isinstance(value, time | timedelta)]
        if texts and all(each.count(":") == 1 for each in texts):
            text = text.removesuffix(":00")
        return text.removeprefix("0") if any(each[1:2] == ":" for each in texts) else text

    @cached_property
    def _amounts(self) -> list[tuple[str, str, str, bool]]:
        """What stands before the digits, the digits, what stands after, and whether it is below zero."""
        return list(itertools.islice(_amounts_in(self._examples), _EXAMPLES * 10))

    @cached_property
    def units(self) -> set[str]:
        return units_in(self._examples)

    @cached_property
    def _number_style(self) -> tuple[str, int]:
        """The mark between thousands, and the fewest decimals."""
        wholes = [digits.partition(self.mark)[0] for _, digits, _, _ in self._amounts]
        groups = Counter(re.sub("[0-9]", "", whole)[:1] for whole in wholes if len(whole) > 3)
        decimals = min((len(digits.partition(self.mark)[2]) for _, digits, _, _ in self._amounts), default=0)
        return next((group for group, _ in groups.most_common(1)), ""), decimals

    def _surroundings(self, unit: str | None) -> dict[bool, tuple[str, str]]:
        """What stands around a number below zero or not, among the amounts in this unit, or among all."""
        amounts = [amount for amount in self._amounts if unit in (None, _unit(amount[0] + amount[2]))]
        around = {
            sign: counts.most_common(1)[0][0]
            for sign in (False, True)
            if (counts := Counter((before, after) for before, _, after, below in amounts if below == sign))
        }
        if False not in around:
            unsigned = [re.sub(r"[-\u2212\u2013()]| ?[CD][Rr]\b", "", part) for part in around.get(True, ("", ""))]
            around[False] = (unsigned[0], unsigned[1])
        around.setdefault(True, (f"-{around[False][0].lstrip('+')}", re.sub(r" ?[CD][Rr]\b", "", around[False][1])))
        return around

    def _number(self, number: Decimal, old: str) -> str:
        group, decimals = self._number_style
        # Among several currencies, a new amount gets none rather than a guess.
        found = _AMOUNT.fullmatch(old)
        around = self._around(None if len(self.units) < 2 else _unit(found[1] + found[3]) if found else "")
        whole, _, fraction = format(number.copy_abs(), "f").partition(".")
        fraction = fraction.rstrip("0").ljust(decimals, "0") if self._amounts else fraction
        before, after = around[number < 0]
        return f"{before}{f'{int(whole):,}'.replace(',', group)}{self.mark * bool(fraction)}{fraction}{after}"

    @cached_property
    def _date_form(self) -> tuple[str, str]:
        """The forms of the day and of the time that give the most examples."""
        dated = ((_OFFSET.sub("", text), _fields(value)) for text, value in self._examples if isinstance(value, date))
        examples = list(itertools.islice(dated, _EXAMPLES))
        day = max(_day_forms(), key=lambda form: sum(_opens(text, form.format_map(f)) for text, f in examples))
        return day, max(_CLOCKS, key=lambda form: sum(text == (day + form).format_map(f) for text, f in examples))

    @cached_property
    def _offsets(self) -> list[tuple[str, bool]]:
        """Those of the column's times, each with whether the reader kept its clock, or converted it to UTC."""
        return [
            (found[1], f"{value.hour}:{value.minute:02}" in text[: found.start()])
            for text, value in self._examples[-_EXAMPLES:]
            if isinstance(value, datetime) and (found := _OFFSET.search(text))
        ]

    def _offset(self, old: str) -> str:
        if not all(is_kept for _, is_kept in self._offsets):
            return "+00:00"
        return found[1] if (found := _OFFSET.search(old)) else self._offsets[-1][0] if self._offsets else ""

    @cached_property
    def has_serials(self) -> bool:
        """Whether its dates are a spreadsheet's numbers of days."""
        texts = [text for text, value in self._examples[:_EXAMPLES] if isinstance(value, date)]
        return bool(texts) and all(len(text) == 5 and text.isdecimal() for text in texts)

    def _date(self, value: date) -> str:
        if self.has_serials and not isinstance(value, datetime):
            return str((value - _SERIAL_ZERO).days)
        day, clock = self._date_form
        if not 2000 <= value.year <= date.today().year:
            day = day.replace("{yy}", "{Y}")  # Its century would be a guess.
        if isinstance(value, datetime):
            if value.microsecond:
                return f"{day.format_map(_fields(value))} {value.time()}"
            if (value.second and "{S}" not in clock) or ((value.hour or value.minute) and not clock):
                clock = " {HH}:{M}:{S}"
        return (day + clock).format_map(_fields(value))


def spelling_of(table: FileTable, decimal_mark: str | None, position: int | None) -> Spelling:
    """For a column of the table, or for a new one, which takes the others' decimal mark and form of dates."""
    head = [
        example
        for texts, values in zip(table.texts[:_EXAMPLES], table.values, strict=False)
        for example in zip(texts, values, strict=True)
    ]
    mark = _decimal_mark_in(head) or decimal_mark or "."
    if position is None:
        return Spelling([example for example in head if isinstance(example[1], date)], mark)
    index = table.positions.index(position)
    return Spelling(list(zip((texts[index] for texts in table.texts), table.readings(index), strict=True)), mark)


def spelled_for_sheet(table: FileTable, edit: TableEdit) -> TableEdit:
    """Where a sheet's dates are typed as text or as bare numbers, a new one is too, so the column stays of one kind."""
    spelling, cells = cache(partial(spelling_of, table, None)), dict(edit.cells)
    for (row, column), value in edit.cells.items():
        if isinstance(value, date) and (position := edit.new_columns[column]) is not None:
            text = spelling(position)(value)
            if not text.startswith(value.isoformat()[:10]):
                cells[row, column] = int(text) if spelling(position).has_serials else text
    return replace(edit, cells=cells)


def respelled_cells(table: FileTable, index: int, model: FileTable, column: int) -> list[str]:
    """A column's cells, to stand under those of another file, which may write its dates and decimals otherwise."""
    own, wanted = spelling_of(table, None, table.positions[index]), spelling_of(model, None, model.positions[column])
    respells_numbers = own.mark != wanted.mark and own.units == wanted.units

    def cell(text: str, value: Value) -> str:
        return wanted(value, text) if type(value) is date or (respells_numbers and is_number(value)) else text

    return list(map(cell, spelled_cells(table, index), table.readings(index)))


def has_units(table: FileTable) -> bool:
    """Whether some number of it is written as an amount of money or a percentage."""
    rows = zip(table.texts[:_EXAMPLES], table.values, strict=False)
    return any(units_in(list(zip(texts, values, strict=True))) for texts, values in rows)


def units_in(examples: Sequence[Example]) -> set[str]:
    return {_unit(before + after) for before, _, after, _ in _amounts_in(examples)} - {""}


def spelled_cells(table: FileTable, index: int) -> list[str]:
    """A column's cells as its file spells them, trimmed. A workbook's numbers have formats, and no spelling."""
    is_typed = table.format == "spreadsheet" and not any(isinstance(row[index], str) for row in table.values)
    return [
        single_spaced(cell_text(row[index]) if is_typed or isinstance(row[index], str) else texts[index])
        for texts, row in zip(table.texts, table.values, strict=True)
    ]


def _decimal_mark_in(examples: Sequence[Example]) -> str | None:
    """The one that some number among them proves."""
    for text, value in examples:
        if is_number(value) and (found := _AMOUNT.fullmatch(text)) and re.search("[.,]", digits := found[2]):
            for mark in ".,":
                with suppress(ArithmeticError):
                    if Decimal(re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".")) == abs(Decimal(str(value))):
                        return mark
    return None


def _unit(around: str) -> str:
    return _SIGNS.sub("", around).strip()


def _amounts_in(examples: Sequence[Example]) -> Iterator[tuple[str, str, str, bool]]:
    for text, value in examples:
        if is_number(value) and (found := _AMOUNT.fullmatch(text)):
            yield found[1], found[2], found[3], Decimal(str(value)) < 0


def _day_forms() -> Iterator[str]:
    yield from ("{Y}-{mm}-{dd}", "{Y}{mm}{dd}")
    for d, m, year in itertools.product(("{dd}", "{d}"), ("{mm}", "{m}"), ("{Y}", "{yy}")):
        for mark in ("-", "/", ".", ". "):
            yield from map(mark.join, ((d, m, year), (m, d, year), ("{Y}", m, d)))
    for d, m, year in itertools.product(("{d}", "{dd}"), ("{b}", "{B}", "{bb}"), ("{Y}", "{yy}")):
        yield from (f"{d} {m} {year}", f"{d}-{m}-{year}", f"{m} {d}, {year}", f"{m} {d} {year}")


def _opens(text: str, day: str) -> bool:
    return text.startswith(day) and not text[len(day) : len(day) + 1].isdigit()


def _fields(value: date) -> dict[str, object]:
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    month, hour = _MONTHS.split()[moment.month - 1], moment.hour % 12 or 12
    plain = {"d": moment.day, "m": moment.month, "H": moment.hour, "I": hour}
    padded = {key * 2: number for key, number in plain.items()} | {"M": moment.minute, "S": moment.second}
    return {
        **plain,
        **{key: f"{number:02}" for key, number in (padded | {"yy": moment.year % 100}).items()},
        "Y": f"{moment.year:04}",
        "B": month,
        "b": month[:3],
        "bb": month[:3].upper(),
        "p": "AM" if moment.hour < 12 else "PM",
    }
