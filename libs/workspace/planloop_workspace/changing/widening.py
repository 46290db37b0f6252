"""Widens a column's type before it gets values that it would round, cut or refuse.

A file's column has no type of its own: it is BIGINT only because all of its numbers happen to be whole.
"""

from collections.abc import Mapping

from planloop_workspace.changing.draft import Draft
from planloop_workspace.tables.quoting import identifier

_WIDER = {**dict.fromkeys(("BIGINT", "HUGEINT", "INTEGER", "FLOAT", "DECIMAL"), "DOUBLE"), "DATE": "TIMESTAMP"}


def widen(draft: Draft, query: str, columns: Mapping[str, int]) -> dict[str, str]:
    """`columns` says which of the query's each column gets. Returns a text for each column that had none before."""
    database, mistyped = draft.database, dict[str, str]()
    types = {draft.column(name): kind for name, kind in draft.types().items()}
    for name, index in columns.items():
        kind = types[key := draft.column(name)]
        if kind == "VARCHAR" and key < len(draft.old.columns) and _is_empty(draft, name):
            # It is text only for want of values.
            [(_, given, *_)] = database.execute(f"DESCRIBE SELECT #{index + 1} FROM ({query})").fetchall()
            _retype(draft, name, kind if given == '"NULL"' else given)
        # A new column of two decimals is meant to round.
        is_declared = key >= len(draft.old.columns) and kind.startswith("DECIMAL")
        if kind == "VARCHAR" or is_declared:
            continue
        wider = _WIDER.get(kind.partition("(")[0], kind)
        [(loses, text)] = database.execute(
            f"SELECT bool_or(TRY_CAST(v AS {wider}) IS DISTINCT FROM TRY_CAST(v AS {kind})::{wider}), "
            f"any_value(v) FILTER (TRY_CAST(v AS {wider}) IS NULL) "
            f"FROM (SELECT #{index + 1}::VARCHAR AS v FROM ({query}))"
        ).fetchall()
        if loses or text is not None:
            _retype(draft, name, wider if text is None else "VARCHAR")
        if text is not None:
            draft.earlier_types[key] = wider if loses else kind
            mistyped |= {name: text} if text else {}
    return mistyped


def _is_empty(draft: Draft, column: str) -> bool:
    return draft.database.execute(f"SELECT count({identifier(column)}) FROM {identifier(draft.name)}").fetchall() == [
        (0,)
    ]


def _retype(draft: Draft, column: str, kind: str) -> None:
    draft.database.execute(f"ALTER TABLE {identifier(draft.name)} ALTER {identifier(column)} TYPE {kind}")
