"""The tools that recipes call. They ask no model, and stop where a table is no longer what the recipe relied on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.recipes import CHECK_TABLE, DATA_CHANGED, FixedCall, data_changed
from planloop_contracts.references import Code
from planloop_contracts.tools import Guide
from planloop_executor.tools.files.tidying import checks as tidying_checks
from planloop_executor.tools.files.tidying import tool as tidy
from planloop_executor.tools.files.tidying.selection import Action, selected
from planloop_executor.tools.tables.changes import tool as changes
from planloop_executor.tools.tables.changes.checks import findings_on as findings_on_change
from planloop_executor.tools.tables.changes.trying import tried
from planloop_executor.tools.tables.evidence import cite_query
from planloop_executor.tools.tables.questions.checks import findings_on, is_empty
from planloop_executor.tools.tables.questions.context import Context
from planloop_executor.tools.tables.recipes.calls import expectations_as_written
from planloop_executor.tools.tables.recipes.reading import statements_in, usage_of
from planloop_executor.tools.tables.results import in_words, rounded
from planloop_executor.tools.tables.save_table import table_of
from planloop_executor.tools.tables.sql import (
    TableSource,
    conventions_of,
    open_tables,
    render,
    run_query,
    source_of,
    table_files,
)
from planloop_executor.tools.tables.trees import parse
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.changing.model import Inputs
from planloop_workspace.editing.model import Origin
from planloop_workspace.tables.binding import inlined
from planloop_workspace.tables.cells import csv_text
from planloop_workspace.tables.expectations import Expected, Filter, Usage
from planloop_workspace.tables.quoting import identifier, literal

Expects = dict[str, Expected]


@contextmanager
def _stopping(step: StepContext, path: str = "") -> Iterator[None]:
    """A column that can no longer be read in just one way has changed too."""
    try:
        yield
    except PlanloopError as error:
        if error.code not in (DATA_CHANGED, "ambiguous_table"):
            raise
        what = (path and f"in {path}, ") + error.message.rstrip(".")
        raise PlanloopError(DATA_CHANGED, data_changed(what, step.task_id)) from None


@tool(
    effects="none",
    sandboxed=True,
    uses_files=True,
    guide=Guide(title="Run the saved query", listing="never", reads=("tables",)),
)
async def saved_query(
    step: StepContext,
    tables: dict[str, str | list[str]],
    sql: Code,
    expects: Expects | None = None,
    csv: bool = False,
    plain: bool = False,
) -> str:
    """Runs a recipe's SELECT on the named tables, read and answered as for a question, or with `plain` as by `sql`."""
    query, sources = inlined(sql), {name: await _source(step, paths) for name, paths in tables.items()}
    with _stopping(step):
        async with open_tables(step, sources, for_questions=not plain, sql=query * plain) as database:
            await database.require(usage_of(statements_in(query), list(database.parts)), expects or {})
            if plain:
                return render(await run_query(step, database, Code((query,))))
            exact = await database.query(query)
            step.workings = await database.workings(query, csv=csv)
            if is_empty(exact):
                return step.found_nothing("no rows match")
            # A tie or a repeated row depends on the data, so each run looks again.
            context = Context(database, [], list(database.tables.values()))
            for finding in await findings_on(tree, exact, context) if (tree := parse(query)) else ():
                step.warn(finding.warning or finding.hint)
            result = rounded(exact, database.tables)
            named = {name: t.files for name, t in database.tables.items() if database.parts[name] in result.tables}
            files = await cite_query(step, query, named, database.rows, notes=result.notes)
    step.table = result.typed(Origin(files=files, parts=result.tables, as_lines=True, tidied=True))
    return csv_text([result.columns, *result.rows]) if csv else in_words(result)


async def _source(step: StepContext, paths: str | list[str]) -> TableSource:
    if isinstance(paths, str):
        return await source_of(step, paths)
    return TableSource("", [name for path in paths for name in table_files(step, path)])


@tool(
    effects="workspace",
    sandboxed=True,
    guide=Guide(title="Change {path}", listing="never", reads=("path",), writes=("path",)),
)
async def saved_change(
    step: StepContext,
    path: str,
    sql: Code,
    name: str | None = None,
    tables: dict[str, str] | None = None,
    earlier: str = "",
    expects: Expects | None = None,
) -> str:
    """Applies a recipe's statements to a table file. They call it `name`, and may read `tables` and `earlier`."""
    file, statements = step.files.find(path), inlined(sql)
    others = {table: step.files.find(other) for table, other in (tables or {}).items()}
    inputs = Inputs(
        file,
        await step.files.read(file),
        conventions_of(step),
        others={table: (other, await step.files.read(other)) for table, other in others.items()},
        given={changes.GIVEN: await table_of(step, earlier)} if earlier else {},
    )
    with _stopping(step, file):
        change = await tried(step, replace(inputs, called=name, expects=expects or {}), {}, Code((statements,)))
    doubts = findings_on_change(file, change.outcome) if change.outcome.files else []
    return changes.applied(step, change, [finding.warning or finding.hint for finding in doubts])


@tool(effects="workspace", sandboxed=True, guide=Guide(title="Tidy the files: {action}", listing="never"))
async def saved_tidying(step: StepContext, action: Action, sql: Code) -> str:
    """Moves, copies or deletes the files that a recipe's query selects."""
    tidying = await selected(step, action, Code((inlined(sql),)))
    for finding in tidying_checks.on_effect(step, tidying) if tidying.pairs else ():
        step.warn(finding.warning or finding.hint)
    return await tidy.applied(step, tidying)


@tool(
    effects="none",
    sandboxed=True,
    uses_files=True,
    guide=Guide(title="Check that {path} is as expected", listing="never", reads=("path",)),
)
async def check_table(step: StepContext, path: str, expects: Expects | None = None, code: str = "") -> str:
    """Stops unless a table file is as expected. With no `expects` it notes them, with the values that `code` quotes."""
    async with open_tables(step, {"t": path}, for_questions=True) as database:
        if expects is not None:
            wanted = [(t, column, v) for t, each in expects.items() for column, vs in each.filters.items() for v in vs]
            columns = {table: [column.lower() for column in each.columns] for table, each in expects.items()}
            with _stopping(step, path):
                await database.require(Usage(tables=[], columns=columns, filters=_filters(wanted)), expects)
                # A step that names no sheet reads the first.
                if (first := next(iter(database.tables))) not in [*expects][:1] and expects:
                    raise PlanloopError(DATA_CHANGED, f"the first sheet is now {database.parts[first]}")
            return f"{path} is as expected"
        tables = database.tables.values()
        held = ((t.name, c.name, str(v)) for t in tables for c in t.columns if c.kind == "text" for v in c.values)
        quoted = [each for each in held if f"'{each[2]}'" in code or f'"{each[2]}"' in code]
        columns = {table.name: [column.name.lower() for column in table.columns] for table in tables}
        found = await database.observe(Usage(tables=list(columns), columns=columns, filters=_filters(quoted)))
    args = {"path": step.as_written(path), "expects": expectations_as_written(found, {})}
    step.fixed_call = FixedCall(tool=CHECK_TABLE, args=args)
    return f"Noted what {path} holds"


def _filters(wanted: list[tuple[str, str, str]]) -> list[Filter]:
    """Each is a table, a column and a value."""
    return [
        Filter(
            table=table, column=column.lower(), value=value.strip("%"), test=f"{identifier(column)} = {literal(value)}"
        )
        for table, column, value in wanted
    ]
