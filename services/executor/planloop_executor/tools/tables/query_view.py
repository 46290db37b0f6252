"""Tables as the model sees them: each has the columns of those that it refers to, so a query needs no JOIN."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planloop_executor.tools.tables.sql import OpenTables, QueryResult
from planloop_workspace.tables.model import HIDDEN, Column, Table
from planloop_workspace.tables.quoting import identifier

STRING = r"'(?:[^']|'')*'"
NAME = r'(?:"(?:[^"]|"")*"|\b[^\W\d]\w*)'
ROW_NUMBER = "row_no"
_STAR = re.compile(r"(?:\bSELECT|\bDISTINCT|[,.])\s*\*|^\s*FROM\b|\(FROM\b", re.IGNORECASE)


@dataclass(frozen=True)
class Relation:
    table: Table
    """With its columns named as the model sees them."""
    source: str
    """The SQL that its rows come from."""
    stored: Mapping[str, str] = field(default_factory=dict)
    """What the source calls each column that it calls otherwise."""
    unstarred: frozenset[str] = frozenset()
    """The columns that `*` leaves out."""

    def cell(self, column: str) -> str:
        return f"{identifier(self.table.name)}.{identifier(self.stored.get(column, column))}"


@dataclass(frozen=True)
class Link:
    """Each row of `many` refers to at most one row of `one`."""

    many: str
    one: str
    keys: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        pairs = (f"{self.many}.{a} = {self.one}.{b}" for a, b in self.keys if not a.startswith(HIDDEN))
        return " AND ".join(pairs) or f"{self.many} inside {self.one}"


@dataclass(frozen=True)
class View:
    database: OpenTables
    relations: Mapping[str, Relation]
    links: Sequence[Link] = ()

    @property
    def tables(self) -> dict[str, Table]:
        return {name: relation.table for name, relation in self.relations.items()}

    @property
    def columns(self) -> list[Column]:
        return [column for name in self.relations for column in self.columns_of(name)]

    def columns_of(self, name: str) -> list[Column]:
        return [column for column in self.relations[name].table.columns if not column.name.startswith(HIDDEN)]

    def column_named(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)

    def home(self, column: Column) -> str:
        return next(name for name, table in self.tables.items() if any(column is own for own in table.columns))

    def routes(self, name: str) -> dict[str, list[Link]]:
        """The links that lead from this table to each that it has the columns of, itself first."""
        routes: dict[str, list[Link]] = {name: []}
        for _ in self.relations:
            for link in self.links:
                if link.many in routes and link.one not in routes:
                    routes[link.one] = [*routes[link.many], link]
        return routes

    def named_in(self, sql: str) -> list[str]:
        return [name for name in self.relations if re.search(rf'(?:\bFROM|\bJOIN|,)\s+"?{name}\b(?!\.)', sql, re.I)]

    def links_for(self, sql: str) -> list[Link]:
        return list(dict.fromkeys(link for name in self.named_in(sql) for link in self._needs(name, sql)[1]))

    async def query(self, sql: str, *, quiet: bool = False) -> QueryResult:
        tables = ", ".join(f"{identifier(name)} AS ({self._select(name, sql)})" for name in self.named_in(sql))
        rest = re.sub(r"^WITH\b", ",", sql, flags=re.IGNORECASE)
        return await self.database.query(f"WITH {tables} {rest}" if tables else sql, quiet=quiet)

    def _needs(self, name: str, sql: str) -> tuple[dict[str, str], list[Link]]:
        """Only the columns that the query uses, since naming one that cannot be read stops a query."""
        joined = set(self.named_in(sql)) - {name} if re.search(r"\bJOIN\b", sql, re.IGNORECASE) else set()
        cells: dict[str, str] = {}
        links: dict[Link, None] = {}
        for other, route in self.routes(name).items():
            relation = self.relations[other]
            for column in () if other in joined else relation.table.columns:
                is_left_out = column.name in relation.unstarred or column.name.startswith(HIDDEN)
                is_starred = other == name and not is_left_out and _STAR.search(sql)
                if column.name not in cells and (is_starred or uses(sql, column.name)):
                    cells[column.name] = relation.cell(column.name)
                    links |= dict.fromkeys(route)
        return cells, list(links)

    def _select(self, name: str, sql: str) -> str:
        cells, links = self._needs(name, sql)
        selected = ", ".join(f"{cell} AS {identifier(column)}" for column, cell in cells.items())
        text = f"SELECT {selected or 1} FROM {self.relations[name].source} AS {identifier(name)}"
        for link in links:
            many, one = self.relations[link.many], self.relations[link.one]
            condition = " AND ".join(f"{many.cell(a)} = {one.cell(b)}" for a, b in link.keys)
            text += f" LEFT JOIN {one.source} AS {identifier(link.one)} ON {condition}"
        return text


def uses(sql: str, column: str) -> bool:
    name = re.escape(identifier(column)[1:-1])
    code = re.sub(rf'({STRING})|"(?:[^"]|"")*"', lambda quoted: "''" if quoted[1] else quoted[0], sql)
    return bool(re.search(rf'"{name}"|(?<![\w"]){name}(?![\w"(])', code, re.IGNORECASE))
