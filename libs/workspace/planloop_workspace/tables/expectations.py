"""What a statement relies on in its tables: noted when it first runs, and required when a recipe runs it again."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import ConfigDict

from planloop_contracts.base import Authored, Message, PlanloopError
from planloop_contracts.recipes import DATA_CHANGED
from planloop_workspace.tables.kinds import kind_of
from planloop_workspace.tables.model import ResultKind
from planloop_workspace.tables.quoting import identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOST_CATEGORIES = 12
_NAMED = 12
_HOLDS = {"number": "numbers", "date": "dates", "timestamp": "dates with times", "time": "times", "text": "text"}


class Expected(Authored):
    """Of one table."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    sheet: str | None = None
    """Set if its file had several tables."""
    columns: dict[str, ResultKind | Literal["any"]] = {}
    """Those that the statement names. One that was empty may hold anything."""
    exactly: bool = False
    """The statement takes all columns, so there may be no others, and none in another place."""
    filters: dict[str, list[str]] = {}
    """By column: the texts that the statement looked for, and found."""
    categories: dict[str, list[str]] = {}
    """All the values of each such column, if they were few and repeated."""


class Filter(Message):
    table: str
    """Empty if the statement does not say."""
    column: str
    value: str
    test: str
    """SQL that is true of the rows that have the value."""


class Usage(Message):
    """What SQL names, in lower case."""

    tables: list[str]
    columns: dict[str, list[str]] = {}
    """By table, and under "" those that any of its tables could have."""
    every_column: bool = False
    filters: list[Filter] = []
    texts: list[str] = []
    """All its text constants."""


class Stored(NamedTuple):
    name: str
    """In the database."""
    sheet: str | None


def observe(database: "DuckDBPyConnection", tables: Mapping[str, Stored], usage: Usage) -> dict[str, Expected]:
    """`tables` has each by its name in the SQL, in lower case."""
    return {name: _Table(database, name, tables[name], usage).observed() for name in usage.tables if name in tables}


def require(
    database: "DuckDBPyConnection", tables: Mapping[str, Stored], usage: Usage, expects: Mapping[str, Expected]
) -> list[str]:
    """Raises `data_changed` with all that differs. Returns warnings of what is new and may be harmless."""
    changes, warnings = list[str](), list[str]()
    for name, expected in expects.items():
        stored = tables.get(name.lower())
        if stored and (stored.sheet or "").lower() == (expected.sheet or "").lower():
            table = _Table(database, name.lower(), stored, usage)
            changes += list(table.changed_columns(expected)) or table.changed_values(expected, warnings)
            continue
        sheets = _listed(list(dict.fromkeys(each.sheet for each in tables.values() if each.sheet)))
        if not expected.sheet:
            changes.append(f"{name} was the only table in its file, which now has {sheets or 'none of that name'}")
        else:
            changes.append(f"the sheet {expected.sheet} is gone or has moved" + (sheets and f" (there are: {sheets})"))
    if changes:
        raise PlanloopError(DATA_CHANGED, "; ".join(changes))
    return warnings


class _Table:
    def __init__(self, database: "DuckDBPyConnection", name: str, stored: Stored, usage: Usage) -> None:
        self._database, self._stored, self._usage = database, stored, usage
        self._sql_name, self._label = identifier(stored.name), stored.sheet or ("the table" if name == "t" else name)
        described = database.execute(f"DESCRIBE {self._sql_name}").fetchall()
        self._kinds = {column: kind_of(duck_type) for column, duck_type, *_ in described}
        self._spelled = {column.lower(): column for column in self._kinds}
        named = {*usage.columns.get("", ()), *usage.columns.get(name, ())}
        # The reader calls the second column under one heading NAME_2.
        named |= {f"{each}_2" for each in named}
        self._used = [column for column in self._kinds if usage.every_column or column.lower() in named]
        self._filters = [
            (column, each)
            for each in usage.filters
            if each.table in ("", name) and (column := self._spelled.get(each.column)) and self._kinds[column] == "text"
        ]

    def observed(self) -> Expected:
        filters: dict[str, list[str]] = {}
        for column, each in self._filters:
            if each.value not in filters.get(column, ()) and self._has(each.test):
                filters.setdefault(column, []).append(each.value)
        values = {column: self._values(column) for column in filters}
        return Expected(
            sheet=self._stored.sheet,
            columns={column: "any" if self._is_empty(column) else self._kinds[column] for column in self._used},
            exactly=self._usage.every_column,
            filters=filters,
            categories={
                column: sorted(counts)
                for column, counts in values.items()
                if len(counts) <= _MOST_CATEGORIES and sum(counts.values()) >= 2 * len(counts)
            },
        )

    def changed_columns(self, expected: Expected) -> Iterator[str]:
        known = [name.lower() for name in expected.columns]
        if missing := [name for name in expected.columns if name.lower() not in self._spelled]:
            others = _listed([column for column in self._kinds if column.lower() not in known])
            yield f"{self._label} has no column {' or '.join(missing)} any more" + (others and f" (it has: {others})")
        elif added := [column for column in self._used if column.lower() not in known]:
            why = "it takes all columns" if expected.exactly else "a name in the query could now mean that one"
            yield f"{self._label} has the new column {' and '.join(added)}, and {why}"
        elif expected.exactly and list(self._spelled) != known:
            yield f"the columns of {self._label} are in another order"
        for name, kind in expected.columns.items():
            if (column := self._spelled.get(name.lower())) and kind not in ("any", now := self._kinds[column]):
                holds = "is empty" if self._is_empty(column) else f"holds {_HOLDS.get(now, f'{now} values')}"
                yield f"the column {name} of {self._label} {holds} now, and held {_HOLDS.get(kind, f'{kind} values')}"

    def changed_values(self, expected: Expected, warnings: list[str]) -> list[str]:
        changes = []
        for name, wanted in expected.filters.items():
            column, known = self._spelled.get(name.lower(), name), expected.categories.get(name)
            relied_on = {each.strip("%") for each in wanted}
            filters = [each for own, each in self._filters if own == column and each.value in relied_on]
            values = self._values(column) if filters else {}
            new = [value for value in values if value not in (*known, *self._usage.texts)] if known else []
            for each in filters:
                lacks = f"no row of {self._label} has {each.value!r} under {name}"
                if self._has(each.test):
                    for other in self._other_spellings(column, each, [*(known or ()), *self._usage.texts])[:1]:
                        beside = f"{self._label} has {other!r} beside {each.value!r} under {name}"
                        # Only the categories show that it is new.
                        if known:
                            changes.append(beside)
                        else:
                            warnings.append(f"The recipe takes two spellings for two values: {beside}.")
                # With no new value in its place, it was not renamed.
                elif known and each.value in known and not new:
                    warnings.append(f"This time {lacks}.")
                else:
                    changes.append(f"{lacks} (it has: {_listed(list(map(repr, new or values))) or 'no values'})")
            if new:
                warnings.append(
                    f"The column {name} has values that the recipe has not met: {_listed(list(map(repr, new)))}; "
                    "check that its conditions still fit."
                )
        return list(dict.fromkeys(changes))

    def _has(self, test: str) -> bool:
        """Whether a row passes the test."""
        return bool(self._rows(f"SELECT 1 FROM {self._sql_name} WHERE {test} LIMIT 1"))

    def _other_spellings(self, column: str, wanted: Filter, known: list[str]) -> list[str]:
        """The values that the filter passes over, though only case, spaces or marks set them apart from its own."""
        cell = identifier(column)
        is_alike = f"{_plain(cell)} = {_plain(literal(wanted.value))} AND NOT ({wanted.test})"
        found = self._rows(f"SELECT DISTINCT {cell} FROM {self._sql_name} WHERE {is_alike} ORDER BY 1")
        return [value for (value,) in found if value not in known]

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        """Empty where a filter's test does not run apart from its statement."""
        from duckdb import Error

        with suppress(Error):
            return self._database.execute(query).fetchall()
        return []

    def _is_empty(self, column: str) -> bool:
        return self._kinds[column] == "text" and not self._has(f"{identifier(column)} IS NOT NULL")

    def _values(self, column: str) -> dict[str, int]:
        """The commonest, with their counts: enough of them that a column with too many shows a new one."""
        cell, most = identifier(column), 4 * _MOST_CATEGORIES
        counted = f"SELECT {cell}, count(*) FROM {self._sql_name} WHERE {cell} IS NOT NULL GROUP BY 1"
        return dict(self._database.execute(f"{counted} ORDER BY 2 DESC, 1 LIMIT {most}").fetchall())


def _plain(text: str) -> str:
    """SQL for just its letters and digits, in lower case."""
    return rf"regexp_replace(lower({text}), '[^\pL\pN\pM]', '', 'g')"


def _listed(names: list[str]) -> str:
    return ", ".join([*(name[:60] for name in names[:_NAMED]), *["..."] * (len(names) > _NAMED)])
