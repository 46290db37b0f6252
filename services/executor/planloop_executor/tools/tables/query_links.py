"""Finds the keys that join tables, by their names and their values, and names the columns so that none clash."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

from planloop_contracts.words import plain_words
from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_view import Link, Relation, View
from planloop_workspace.tables.model import FILE_COLUMN, HIDDEN, LINK, Column, Table
from planloop_workspace.tables.quoting import identifier

_KEY_NAME = re.compile(r"(?:id|no|nr|num|number|code|key|ref|sku|year)$", re.IGNORECASE)
_FOUND_IF_NAMED = 0.3
_FOUND_IF_UNNAMED = 0.8


async def find_links(view: View, question: Question) -> list[Link]:
    """At most one from each table to each other. A column refers to one table only, and names decide first."""
    pairs = list(permutations(view.tables.values(), 2))
    candidates = [candidate for many, one in pairs for candidate in _candidates(many, one)]
    candidates.sort(key=lambda candidate: (candidate[1], not question.mentions(candidate[0].keys[0][0])))
    links: list[Link] = []
    for link, needed in candidates:
        is_guess = needed > _FOUND_IF_NAMED and len(link.keys) == 1
        is_settled = any(
            old.one == link.one or (is_guess and old.keys[0][0] == link.keys[0][0])
            for old in links
            if old.many == link.many
        )
        if not is_settled and await _share_found(view, link) >= needed:
            links.append(link)
    return links


def _candidates(many: Table, one: Table) -> Iterator[tuple[Link, float]]:
    """Each with the share of its values that must be found in the other table."""
    columns, keys = (
        [c for c in table.columns if not c.problem and (c.name.startswith(LINK) or _is_data(c))]
        for table in (many, one)
    )
    for key in (key for key in keys if key.distinct == one.row_count - key.nulls > 0):
        for column in (column for column in columns if column.kind == key.kind):
            link = Link(many.name, one.name, ((column.name, key.name),))
            if _is_named_for(column, key, one):
                yield link, _FOUND_IF_NAMED
            elif _may_refer(column, key, many):
                yield link, _FOUND_IF_UNNAMED
    shared = [key for key in keys if _is_data(key) and key.name != "id" and not key.type.startswith(("DEC", "DOU"))]
    names = [key.name for key in shared if any((c.name, c.kind) == (key.name, key.kind) for c in columns)]
    if len(names) > 1:
        yield Link(many.name, one.name, tuple((name, name) for name in names)), _FOUND_IF_UNNAMED


def _is_data(column: Column) -> bool:
    return column.name != FILE_COLUMN and not column.name.startswith(HIDDEN)


def _is_named_for(column: Column, key: Column, one: Table) -> bool:
    name, key_name = ("".join(plain_words(each.name)) for each in (column, key))
    is_key = key.kind != "number" or bool(_KEY_NAME.search(key_name))
    if name == key_name:
        return is_key and name != "id"
    return is_key and _is_data(key) and _is_data(column) and name.startswith(singular(one.name).replace("_", "")[:5])


def _may_refer(column: Column, key: Column, many: Table) -> bool:
    """Small numbers are found in any list of ids, so there the name must be that of a reference."""
    if not _is_data(column) or not _is_data(key):
        return False
    if key.kind == "number":
        is_reference = _KEY_NAME.search(column.name) or (column.min, column.max) == (key.min, key.max)
        return bool(is_reference and _KEY_NAME.search(key.name)) and column.distinct < many.row_count
    return key.kind == "text" and str(column.min) <= str(key.max) and str(key.min) <= str(column.max)


async def _share_found(view: View, link: Link) -> float:
    """0 where the keys do not tell the rows of `one` apart."""
    columns, keys = (", ".join(map(identifier, names)) for names in zip(*link.keys, strict=True))
    many, one = view.relations[link.many].source, view.relations[link.one].source
    counts = (
        f"SELECT DISTINCT {columns} FROM {many}",
        f"SELECT {columns} FROM {many} INTERSECT SELECT {keys} FROM {one}",
        f"SELECT 1 FROM {one} WHERE {identifier(link.keys[0][1])} IS NOT NULL GROUP BY {keys} HAVING count(*) > 1",
    )
    found = await view.database.query(
        f"SELECT {', '.join(f'(SELECT count(*) FROM ({sql}))' for sql in counts)}", quiet=True
    )
    values, matched, repeated = (int(cell or 0) for cell in found.rows[0])
    return matched / values if values and not repeated else 0


def with_distinct_names(view: View) -> View:
    """`name` in two tables becomes `customer_name` and `product_name`, and `id` takes the name that refers to it."""
    joined = {(link.one, key): column for link in view.links for column, key in link.keys if key in (column, "id")}
    counts = Counter(
        column.name.lower()
        for name in view.tables
        for column in view.columns_of(name)
        if (name, column.name) not in joined
    )

    def shown(table: str, column: str) -> str:
        if (table, column) in joined and joined[table, column] not in (c.name for c in view.columns_of(table)):
            return joined[table, column]
        is_shared = any((link.many, column, column) == (table, *pair) for link in view.links for pair in link.keys)
        is_clear = counts[column.lower()] < 2 and column.lower() != "name"
        is_kept = is_shared or (table, column) in joined or column == FILE_COLUMN or is_clear
        return column if is_kept else f"{singular(table)}_{column}"

    def renamed(relation: Relation) -> Relation:
        table = relation.table
        columns = [column.model_copy(update={"name": shown(table.name, column.name)}) for column in table.columns]
        stored = {new.name: old.name for new, old in zip(columns, table.columns, strict=True)}
        return replace(relation, table=table.model_copy(update={"columns": columns}), stored=stored)

    links = [replace(k, keys=tuple((shown(k.many, a), shown(k.one, b)) for a, b in k.keys)) for k in view.links]
    return View(view.database, {name: renamed(relation) for name, relation in view.relations.items()}, links)


def singular(name: str) -> str:
    return re.sub(r"(?<=ss|ch|sh)es$|(?<!s)s$", "", re.sub(r"ies$", "y", name))
