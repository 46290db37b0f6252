"""`change_table`: SQL statements, given or written by the model, applied to a file in place."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import check_workspace
from planloop_contracts.references import Code
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_contracts.words import share_of
from planloop_executor.support.voting import ask_and_vote
from planloop_executor.tools.tables.changes.checks import findings_on, findings_on_values, missing_source
from planloop_executor.tools.tables.changes.remarks import without_remarks
from planloop_executor.tools.tables.changes.uses import FIRST_CHANGES, brings_a_column, use_of
from planloop_executor.tools.tables.questions.context import context_for
from planloop_executor.tools.tables.recipes.calls import SAVED_CHANGE, fixed_call
from planloop_executor.tools.tables.recipes.reading import usage_of
from planloop_executor.tools.tables.save_table import table_of
from planloop_executor.tools.tables.sql import TableSource, conventions_of, open_tables
from planloop_executor.tools.tables.trees import sql_in
from planloop_runtime.inference.checked import Finding, NoSoundReply, Try
from planloop_runtime.prompts import load_prompt
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.changing.model import Inputs, Outcome
from planloop_workspace.changing.statements import parse_statements, sql_of, tables_named
from planloop_workspace.tables.formats import is_table
from planloop_workspace.tables.quoting import table_name

GIVEN = "earlier"
_OTHER_TABLES = 8
_LAST_TRY = 2
_FAULTS_OF_THE_SQL = ("sql_error", "file_exists", "bad_path", "bad_arguments", "cannot_keep")
_REST = r"""([^;'"\n]|'[^'\n]*'|"[^"\n]*")+"""
_STATEMENTS = {
    "change cells": f"UPDATE {_REST}",
    "delete rows": f"DELETE {_REST}",
    "add rows": f"INSERT {_REST}",
    "add a column": f"ALTER {_REST}(; UPDATE {_REST})*",
    "add formulas": rf"(ALTER {_REST}; )?UPDATE [^=\n]+= formula\({_REST}",
    "move rows": f"UPDATE {_REST}",
    "change columns": f"ALTER {_REST}",
    "sort rows": f"CREATE OR REPLACE {_REST}",
    "reorder columns": r"CREATE OR REPLACE TABLE \w+ AS SELECT [^*;\n]+ FROM \w+",
    "format": rf"UPDATE [^=\n]+ SET [^=\n]+\.(bold|italic|color|fill|format|frozen) = {_REST}",
    "new sheet": f"CREATE TABLE {_REST}",
    "new files": rf"COPY ([^ (;\n]+|\({_REST}\)) TO '[^'\n]+'",
}


@dataclass(frozen=True)
class Change:
    code: Code
    trees: list[exp.Expr]
    inputs: Inputs
    outcome: Outcome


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
        inputs = await _reading(step, inputs, others, _likely(others, name, request, len(sources or ())))
        change, doubts = await _asked(step, inputs, others, request)
    named = tables_named(change.trees)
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


async def _reading(step: StepContext, inputs: Inputs, others: dict[str, str], names: list[str]) -> Inputs:
    """With those of the names that are other tables, by their names in SQL or their paths."""
    own = table_name(PurePosixPath(inputs.name).stem, ())
    known = {path.lower(): path for path in step.files.manifest} | others
    wanted = (name for name in names if name in known and name not in (own, *inputs.others))
    read = {name: (known[name], await step.files.read(known[name])) for name in wanted}
    return replace(inputs, others=inputs.others | read)


async def tried(step: StepContext, inputs: Inputs, others: dict[str, str], code: Code) -> Change:
    """Works the change out, and writes nothing."""
    from planloop_workspace.changing.change import change

    trees = parse_statements(code, datetime.now().astimezone())
    inputs = await _reading(step, inputs, others, sorted(tables_named(trees)))
    outcome = await parse(step.settings, inputs.name, change, inputs, trees, usage_of(trees, []))
    for path in outcome.files.keys() - {inputs.name}:
        if step.files.spelled(path) in step.files.manifest:
            raise PlanloopError("file_exists", f"{path} exists already, and COPY only makes new files")
    return Change(code, trees, inputs, outcome)


def _one_line(first: str | None) -> str:
    """Holds a small model to the kinds that it names. After its line, one only corrects itself into errors."""
    parts = {kind: rf"{kind}: [^*\n]+ \*/ {sql}(; {sql})*" for kind, sql in _STATEMENTS.items()}
    part = "|".join(parts.values())
    return rf"/\* ({parts[first] if first else part})(; /\* ({part}))*;?"


async def _asked(step: StepContext, inputs: Inputs, others: dict[str, str], request: str) -> tuple[Change, list[str]]:
    from planloop_workspace.changing.change import tables_of

    own, readable = await parse(step.settings, inputs.name, tables_of, inputs)
    sources = {name: TableSource(name, [], table) for name, table in (own | readable).items()}
    async with open_tables(step, sources, for_questions=True) as database:
        context = await context_for(
            database, set(own), set(readable), request, step.model.profile, may_read=False, for_change=True
        )
        blanks, remarks = {"tables": context.text, "file": inputs.name, "request": request}, list[str]()
        use = await use_of(request, own, readable, step.model)

        async def write(attempt: Try) -> str:
            profile = attempt.model.profile
            if attempt.number == 1 and profile.has("remarks"):
                blanks["request"], remarks[:] = await without_remarks(request, attempt.model)
                # What was wrong with the first try may have come from the remarks.
                attempt = Try(attempt.model) if remarks else attempt
            hint = "".join(f"\nHint: {hint}" for hint in attempt.hints)
            prompt = load_prompt(__package__, "change_table").when([use]).fill(**blanks, hint=hint)
            # The last try is free, since the use may have been misjudged.
            first = None if attempt.number == _LAST_TRY else FIRST_CHANGES.get(use)
            tokens, pattern = profile.reply_tokens // 4, _one_line(first) if profile.terse else None
            reply = await attempt.model.ask(prompt, role="code", max_tokens=tokens, pattern=pattern, **attempt.options)
            step.log(f"{reply.text}\n")
            if reply.truncated:
                raise PlanloopError("bad_output", "The SQL was too long. Write it shorter.")
            return sql_in(reply.text)

        async def run(sql: str) -> Change:
            nonlocal use
            try:
                return await tried(step, inputs, others, Code((sql,)))
            except PlanloopError as error:
                if error.code not in _FAULTS_OF_THE_SQL:
                    raise
                if use and brings_a_column(sql, own, readable):
                    use = "new column"
                    raise PlanloopError("bad_output", f"{inputs.name} has no such column yet.") from None
                raise PlanloopError("bad_output", missing_source(sql, readable) or error.message) from None

        async def check(change: Change) -> list[Finding]:
            on_values = await findings_on_values(change.trees, context, request)
            return [*on_values, *findings_on(inputs.name, change.outcome)]

        try:
            checked = await ask_and_vote(step.model, write, run, check, lambda each: each.outcome.digest)
        except NoSoundReply as error:
            cause = f"the model wrote no change that works, so {inputs.name} is as it was"
            raise PlanloopError(error.code, f"{cause}. Its last try: {error.hints[-1].splitlines()[0]}") from None
    passed_over = f'After a try that failed, "{" ".join(remarks)[:200]}" was left aside; check what was changed.'
    return checked.value, [*checked.warnings, *[passed_over] * bool(remarks)]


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
