"""The files that a query selects, and their new paths. Nothing is changed yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import check_workspace
from planloop_contracts.references import Code
from planloop_executor.tools.files.tidying.file_table import FILES, file_table, folders_of
from planloop_executor.tools.files.tidying.hidden import is_hidden, seeks_hidden
from planloop_executor.tools.tables.questions.meaning import judgements_in, resolve_judgements
from planloop_executor.tools.tables.sql import TableSource, open_tables
from planloop_runtime.worker.context import StepContext
from planloop_workspace.changing.statements import parse_statements, refused, sql_of
from planloop_workspace.editing.model import TypedTable

Action = Literal["move", "copy", "delete"]
DONE: dict[Action, str] = {"move": "Moved", "copy": "Copied", "delete": "Deleted"}


@dataclass(frozen=True)
class Tidying:
    action: Action
    code: Code
    query: exp.Expr
    table: TypedTable
    """The files, as the query saw them."""
    pairs: list[tuple[str, str]]
    """Old and new paths. A file that is deleted has an empty new one."""
    judgements: Sequence[str] = ()
    """A remark for each `judge` that the query had. It then holds for these very files only."""

    @property
    def misses_hidden(self) -> bool:
        return seeks_hidden(self.query) and not any(is_hidden(old) for old, _ in self.pairs)


async def selected(step: StepContext, action: Action, code: Code, *, may_judge: bool = False) -> Tidying:
    query, *others = parse_statements(code, datetime.now().astimezone())
    if others or not isinstance(query, exp.Query):
        raise refused("the query must be one SELECT")
    table, judgements = await file_table(step, columns_in(query)), list[str]()
    if may_judge and judgements_in(query):
        async with open_tables(step, {FILES: TableSource(FILES, [], table)}, for_questions=True) as database:
            judgements = await resolve_judgements(query, step, database, noun="file")
    pairs = await pairs_from(step, action, query, table)
    if action != "delete":
        _refuse_collisions(step, action, pairs)
    return Tidying(action, code, query, table, pairs, judgements)


def columns_in(query: exp.Expr) -> set[str]:
    return {column.name.lower() for column in query.find_all(exp.Column)}


async def pairs_from(step: StepContext, action: Action, query: exp.Expr, table: TypedTable) -> list[tuple[str, str]]:
    """Without the files that would stay where they are."""
    async with open_tables(step, {FILES: TableSource(FILES, [], table)}) as database:
        result = await database.query(sql_of(query))
    if action != "delete" and len(result.columns) != 2:
        raise refused(f"to {action} files, select two columns: the path, and the new path")
    if unknown := sorted({str(row[0]) for row in result.rows} - step.files.own.keys()):
        raise PlanloopError("file_not_found", f"{unknown[0]} is no file's path; select the column path first")
    if action == "delete":
        return sorted({(str(row[0]), "") for row in result.rows})
    folders, pairs = folders_of(step.files.own), set()
    for old, new in ((str(old), new) for old, new in result.rows):
        if not isinstance(new, str) or not new:
            raise refused(f"{old} would get no new path; leave such files out with WHERE")
        is_folder = new.endswith("/") or new in folders
        if (new := step.files.spelled(f"{new}/{old.rpartition('/')[2]}" if is_folder else new)) != old:
            pairs.add((old, new))
    return sorted(pairs)


def _refuse_collisions(step: StepContext, action: Action, pairs: list[tuple[str, str]]) -> None:
    """Of new paths with each other, or with a file that stays."""
    files = step.files.own
    leaving = {old for old, _ in pairs} if action == "move" else set()
    if action == "move" and len(leaving) < len(pairs):
        raise refused("a file would be moved to two places; give each file one row")
    # Many file systems take two names that differ in case for one.
    taken = {path.casefold(): path for path in files.keys() - leaving}
    arriving: dict[str, str] = {}
    for old, new in pairs:
        if new.casefold() in taken:
            raise PlanloopError("file_exists", f"{old} cannot become {new}, which exists already")
        if (other := arriving.setdefault(new.casefold(), old)) != old:
            raise PlanloopError("file_exists", f"{other} and {old} would both become {new}; give them different names")
    check_workspace(
        {path: files[path] for path in taken.values()} | {new: files[old] for old, new in pairs}, step.settings
    )
