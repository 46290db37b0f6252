"""`change_table`: SQL statements, given or written by the model, applied to a file in place."""

from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import check_workspace
from planloop_contracts.references import Code
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_contracts.words import share_of
from planloop_executor.tools.tables.changes.asking import ask_for_change
from planloop_executor.tools.tables.changes.trying import Change, reading, tried
from planloop_executor.tools.tables.recipes.calls import SAVED_CHANGE, fixed_call
from planloop_executor.tools.tables.save_table import table_of
from planloop_executor.tools.tables.sql import conventions_of
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.changing.model import Inputs
from planloop_workspace.changing.statements import sql_of, tables_named
from planloop_workspace.tables.formats import is_table
from planloop_workspace.tables.quoting import table_name

GIVEN = "earlier"
_OTHER_TABLES = 8


@tool(
    effects="workspace",
    sandboxed=True,
    uses_model=True,
    guide=Guide(
        title="Change {path}",
        summary="Edits a table file: adds, changes, deletes, sorts, formats or splits rows and columns.",
        listing="standing",
        request="request",
        needs=("tables",),
        reads=("path", "sources"),
        writes=("path",),
        tables=("table",),
        advanced=("statement", "sources", "table"),
    ),
)
async def change_table(
    step: StepContext,
    path: str,
    request: str = "",
    statement: Code | None = None,
    sources: list[str] | None = None,
    table: str = "",
) -> str:
    """Changes a CSV, JSON or Excel table in place, and nothing else in it. Give a request in words, or a statement.

    A statement is DuckDB SQL on the table t, several joined by semicolons: UPDATE, INSERT, DELETE, ALTER TABLE, CREATE
    OR REPLACE TABLE t AS SELECT (to sort), CREATE TABLE name AS SELECT (a new sheet) or COPY (SELECT ...) TO
    'name.xlsx' (new files; 'out/{column}.csv' splits). rowid counts rows from 1. formula(a * b) writes a live formula.
    SET header.bold = true, header.frozen = true, row.fill = 'yellow' or price.format = '0.00' formats cells. Other
    sheets and table files are read by their names, and `table`, an earlier step's, is earlier.
    """
    if not (statement or request.strip()):
        raise PlanloopError("bad_arguments", "give a request in words, or a statement in SQL")
    name = step.files.find(path)
    given = {GIVEN: await table_of(step, table)} if table else {}
    inputs = Inputs(name, await step.files.read(name), conventions_of(step), given=given)
    others = _other_tables(step, name, [step.files.find(source) for source in sources or ()])
    if statement:
        change, doubts = await tried(step, inputs, others, statement), list[str]()
    else:
        inputs = await reading(step, inputs, others, _likely(others, name, request, len(sources or ())))
        change, doubts = await ask_for_change(step, inputs, others, request)
    named = tables_named(change.trees)
    if change.judgements:
        return applied(step, change, doubts)
    step.fixed_call = fixed_call(
        SAVED_CHANGE,
        change.code,
        change.outcome.relied_on,
        path=step.as_written(path),
        name=own if (own := table_name(PurePosixPath(name).stem, ())) in named else None,
        tables={each: step.as_written(other) for each, (other, _) in change.inputs.others.items() if each in named},
        earlier=step.as_written(table) if table else None,
    )
    return applied(step, change, doubts)


def _other_tables(step: StepContext, name: str, sources: list[str]) -> dict[str, str]:
    """Each path by its name in SQL. Of two files with one name, a source comes first, and then a neighbour."""
    folder = name.rpartition("/")[0]
    paths = sorted(filter(is_table, step.files.manifest), key=lambda path: (path.rpartition("/")[0] != folder, path))
    named: dict[str, str] = {}
    for path in dict.fromkeys(path for path in (*sources, *paths) if path != name):
        named.setdefault(table_name(PurePosixPath(path).stem, named if path in sources else ()), path)
    return named


def _likely(others: dict[str, str], own: str, request: str, sources: int) -> list[str]:
    """The sources, and the tables of whose names the request has half or more, other than by naming its own file."""
    stem = PurePosixPath(own).stem
    named = (name for name in others if len(name) > 2 and share_of(name, request) >= 1 / 2)
    named = (name for name in named if share_of(name, request) > share_of(name, stem) or share_of(name, stem) == 1)
    return list(dict.fromkeys([*list(others)[:sources], *named]))[: max(sources, _OTHER_TABLES)]


def applied(step: StepContext, change: Change, doubts: list[str]) -> str:
    name, outcome = change.inputs.name, change.outcome
    read = [name, *(path for table, (path, _) in change.inputs.others.items() if table in tables_named(change.trees))]
    for path in read:
        step.cite(path)
    for tree, effect in zip(change.trees, outcome.effects, strict=True):
        counts = (effect.matched, effect.total) if effect.verb in ("update", "delete") else (None, None)
        conditions = [effect.condition] if effect.condition else []
        step.evidence.append(
            Evidence(files=read, rows_used=counts[0], rows_total=counts[1], conditions=conditions, query=sql_of(tree))
        )
    for warning in (*doubts, *outcome.warnings):
        step.warn(warning)
    if not outcome.files:
        if not any(effect.matched for effect in outcome.effects):
            conditions = [effect.condition for effect in outcome.effects if effect.condition]
            step.found_nothing("no row matches")
            return f"Nothing was changed: no row of {name} matches {' or '.join(conditions) or 'the request'}."
        return f"Nothing was changed: {name} is that way already."
    for path, data in outcome.files.items():
        step.files.write(path, data)
    check_workspace(step.files.own, step.settings)
    return "\n".join(outcome.report)
