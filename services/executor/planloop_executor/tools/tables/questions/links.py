"""Finds the keys that join tables, by their values and the likeness of their names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, permutations

from planloop_executor.tools.tables.questions.likeness import same_word, words_of
from planloop_executor.tools.tables.sql import OpenTables
from planloop_workspace.tables.model import FILE_COLUMN, LINK, Column, Table
from planloop_workspace.tables.quoting import identifier, spelled

_FOUND_IF_NAMED = 0.3
_FOUND_IF_UNNAMED = 0.8
_MAX_TESTED = 300


@dataclass(frozen=True)
class Link:
    """Each row of `many` refers by its `column` to at most one row of `one`, which has that value as its `key`."""

    many: str
    column: str
    one: str
    key: str

    def __str__(self) -> str:
        return f"{self.many}.{spelled(self.column)} = {self.one}.{spelled(self.key)}"


async def find_links(database: OpenTables) -> list[Link]:
    """A column refers to one table only, and names decide first."""
    pairs = permutations(database.tables.values(), 2)
    candidates = sorted((each for many, one in pairs for each in _candidates(many, one)), key=lambda each: each[0])
    links: list[Link] = []
    for (needed, _), link in islice(candidates, _MAX_TESTED):
        is_settled = any(
            (old.many, old.column) == (link.many, link.column)
            or Link(old.one, old.key, old.many, old.column) == link
            or (needed == _FOUND_IF_UNNAMED and {old.many, old.one} == {link.many, link.one} and old.key != link.key)
            for old in links
        )
        if not is_settled and await _share_found(database, link) >= needed:
            links.append(link)
    return links


def _candidates(many: Table, one: Table) -> Iterator[tuple[tuple[float, int], Link]]:
    """Each after the share of its values that must be found, and how little the names speak for it."""
    columns, keys = ([c for c in table.columns if not c.problem and c.name != FILE_COLUMN] for table in (many, one))
    for key in (key for key in keys if key.distinct == one.row_count - key.nulls > 0):
        is_own = _names(key, one)
        for column in (column for column in columns if column.kind == key.kind):
            link, is_same = Link(many.name, column.name, one.name, key.name), _plain(column) == _plain(key)
            if key.name.startswith(LINK) or column.name.startswith(LINK):
                is_named = column.name == key.name
            elif key.kind == "number":
                # Small numbers are found in any list of ids, and two tables may each call their own the same.
                is_own_id = column is many.columns[0] and column.distinct == many.row_count and not is_own
                is_named = (key is one.columns[0] or is_own) and "INT" in key.type and "INT" in column.type
                is_named = is_named and ((is_same and not is_own_id) or (_names(column, one) and not is_same))
            else:
                is_named = is_same or (key.kind == "text" and _names(column, one))
                overlaps = str(column.min) <= str(key.max) and str(key.min) <= str(column.max)
                if key.kind == "text" and overlaps and not is_named and column.distinct > 1:
                    yield (_FOUND_IF_UNNAMED, int(not is_own)), link
            if is_named:
                yield (_FOUND_IF_NAMED, (not is_same) + (not is_own)), link


def _plain(column: Column) -> str:
    return "".join(words_of(column.name))


def _names(column: Column, table: Table) -> bool:
    """Whether the column is named for the table: `channel` for `tv_channels`, `stu_id` for `student`."""
    last = (words_of(table.name) or [""])[-1]
    words = words_of(column.name)
    return any(same_word(word, last) or (len(word) > 2 and last.startswith(word)) for word in words[-2:])


async def _share_found(database: OpenTables, link: Link) -> float:
    column, keys = identifier(link.column), f"SELECT {identifier(link.key)} FROM {identifier(link.one)}"
    values = f"SELECT DISTINCT {column} AS v FROM {identifier(link.many)} WHERE {column} IS NOT NULL"
    [[share]] = await database.rows(f"SELECT avg(coalesce(v IN ({keys}), false)::INT) FROM ({values})")
    return float(share or 0)


def routes_from(start: str, links: Sequence[Link], *, both_ways: bool = True) -> dict[str, list[Link]]:
    """The fewest links that lead to each table which can be reached, nearest first."""
    routes: dict[str, list[Link]] = {start: []}
    reached = [start]
    for here in reached:
        for link in links:
            there = link.one if link.many == here else link.many if both_ways and link.one == here else here
            if there not in routes:
                routes[there] = [*routes[here], link]
                reached.append(there)
    return routes
