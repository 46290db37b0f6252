"""Finds the keys that join tables, by their values and the likeness of their names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, permutations

from planloop_executor.tools.tables.questions.likeness import same_word, words_of
from planloop_executor.tools.tables.sql import OpenTables
from planloop_workspace.tables.model import FILE_COLUMN, LINK, Column, Table
from planloop_workspace.tables.quoting import identifier, spelled

_FOUND_IF_NAMED = 0.3
_FOUND_IF_UNNAMED = 0.8
_MAX_TESTED = 300
_MAX_COMPARED = 10_000_000
_SHORTEST_CODE = 4


@dataclass(frozen=True)
class Link:
    """Each row of `many` refers by its `column` to at most one row of `one`, which has that value as its `key`."""

    many: str
    column: str
    one: str
    key: str
    within: bool = False
    """The key stands somewhere in the column's text, as an invoice's number does in a payment's description."""

    def __str__(self) -> str:
        column, key = f"{self.many}.{spelled(self.column)}", f"{self.one}.{spelled(self.key)}"
        return f"contains({column}, {key})" if self.within else f"{column} = {key}"

    def none_where(self, condition: str) -> str:
        """The test for the rows of `one` that no row of `many` with this condition refers to."""
        if self.within:
            return f"NOT EXISTS (SELECT 1 FROM {self.many} WHERE {self} AND {condition})"
        return f"{spelled(self.key)} NOT IN (SELECT {spelled(self.column)} FROM {self.many} WHERE {condition})"


async def find_links(database: OpenTables) -> list[Link]:
    """A column refers to one table only, and names decide first."""
    pairs = permutations(database.tables.values(), 2)
    candidates = sorted((each for many, one in pairs for each in _candidates(many, one)), key=lambda each: each[0])
    links: list[Link] = []
    for (needed, *_), link in islice(candidates, _MAX_TESTED):
        is_settled = any(
            (old.many, old.column) == (link.many, link.column)
            or Link(old.one, old.key, old.many, old.column) == link
            or (needed == _FOUND_IF_UNNAMED and {old.many, old.one} == {link.many, link.one} and old.key != link.key)
            or _is_second_key(link, old)
            for old in links
        )
        if not is_settled and await _share_found(database, link) >= needed:
            links.append(link)
    for link in islice(_mentions(list(database.tables.values())), _MAX_TESTED):
        is_joined = link.one in routes_from(link.many, links)
        if not is_joined and (share := await _share_found(database, link)) >= _FOUND_IF_NAMED:
            whole = replace(link, within=False)
            links.append(whole if await _share_found(database, whole) == share else link)
    return links


def _is_second_key(link: Link, old: Link) -> bool:
    """Two lists of the same things share an id, a name and more. Shown all, a small model joins once for each."""
    return {old.many, old.one} == {link.many, link.one} and (old.column, link.column) == (old.key, link.key)


def _mentions(tables: list[Table]) -> Iterator[Link]:
    """Codes that another table's texts may quote. Those of one length cannot be found inside each other."""
    for many, one in permutations(tables, 2):
        texts, keys = ([c for c in _usable(table) if c.kind == "text"] for table in (many, one))
        for key in keys if many.row_count * one.row_count <= _MAX_COMPARED else ():
            lengths = {len(str(value)) for value in (key.min, key.max, *key.values)}
            if key.distinct == one.row_count and len(lengths) == 1 and min(lengths) >= _SHORTEST_CODE:
                yield from (Link(many.name, column.name, one.name, key.name, within=True) for column in texts)


def _usable(table: Table) -> list[Column]:
    return [column for column in table.columns if not column.problem and column.name != FILE_COLUMN]


def _candidates(many: Table, one: Table) -> Iterator[tuple[tuple[float, int, int], Link]]:
    """Each after the share of its values that must be found, how little the names speak for it, and the key's place."""
    columns, keys = _usable(many), _usable(one)
    for key in (key for key in keys if key.distinct == one.row_count - key.nulls > 0):
        is_own, place = _names(key, one), keys.index(key)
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
                    yield (_FOUND_IF_UNNAMED, int(not is_own), place), link
            if is_named:
                yield (_FOUND_IF_NAMED, (not is_same) + (not is_own), place), link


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
    found = f"EXISTS (FROM ({keys}) AS keys(k) WHERE contains(v, k))" if link.within else f"v IN ({keys})"
    [[share]] = await database.rows(f"SELECT avg(coalesce({found}, false)::INT) FROM ({values})")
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
