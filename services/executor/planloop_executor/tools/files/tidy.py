"""`tidy_files`: moves, copies or deletes the files that a query selects."""

import posixpath
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import check_workspace
from planloop_contracts.phrases import counted
from planloop_contracts.references import Code
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_executor.support.voting import ask_and_vote
from planloop_executor.tools.files.file_table import FILES, file_table, overview
from planloop_executor.tools.files.hidden import is_hidden, seeks_hidden
from planloop_executor.tools.tables.recipes.calls import SAVED_TIDYING, fixed_call
from planloop_executor.tools.tables.sql import TableSource, open_tables
from planloop_executor.tools.tables.trees import sql_in
from planloop_runtime.inference.checked import Finding, Try
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.changing.statements import condition_of, parse_statements, refused, sql_of
from planloop_workspace.tables.model import Cell
from planloop_workspace.tables.quoting import literal

Action = Literal["move", "copy", "delete"]
_DONE = {"move": "Moved", "copy": "Copied", "delete": "Deleted"}
_LISTED = 20
_HIDDEN = "Hidden files were not looked at: a task gets them only with --include, such as --include '.*'."
_ONE_LINE = r"((move|copy): SELECT path,|delete: SELECT) [^\n]+"
"""A small model that goes on after its line only corrects itself into errors."""


@dataclass(frozen=True)
class Tidying:
    action: Action
    code: Code
    query: exp.Expr
    pairs: list[tuple[str, str]]
    """Old and new paths. A file that is deleted has an empty new one."""

    @property
    def misses_hidden(self) -> bool:
        return seeks_hidden(self.query) and not any(is_hidden(old) for old, _ in self.pairs)


@tool(
    effects="workspace",
    sandboxed=True,
    uses_model=True,
    guide=Guide(
        title="Tidy the files",
        summary="Moves, renames, copies or deletes whole files, never rows, by name, type, size or date.",
        listing="standing",
        request="request",
        needs=("files",),
        advanced=("action", "query"),
    ),
)
async def tidy_files(
    step: StepContext, request: str = "", action: Action | None = None, query: Code | None = None
) -> str:
    """Moves, renames, copies or deletes many files. Give a request in words, or an action and a query.

    The query is a DuckDB SELECT of each file's path and, unless it is deleted, its new path, from the table files
    (path, folder, name, stem, suffix, size, date, digest, content). suffix is like '.pdf', in lower case, size is in
    bytes, date is a TIMESTAMP, and folder is '.' at the top. A new path that ends in / is a folder.
    """
    if query and action:
        tidying = await selected(step, action, query)
    elif request.strip() and not query:
        tidying = await _asked(step, request, action)
    else:
        raise PlanloopError("bad_arguments", "give a request in words, or an action and a query in SQL")
    step.fixed_call = fixed_call(SAVED_TIDYING, tidying.code, action=tidying.action)
    return await applied(step, tidying)


async def applied(step: StepContext, tidying: Tidying) -> str:
    condition, count = condition_of(tidying.query), len(tidying.pairs)
    conditions, sql = [condition] if condition else [], sql_of(tidying.query)
    step.evidence.append(Evidence(rows_used=count, rows_total=len(step.files.own), conditions=conditions, query=sql))
    if tidying.misses_hidden:
        step.warn(_HIDDEN)
        step.left.append(f"{tidying.action} the hidden files")
    if not count:
        step.found_nothing("no file matches")
        if tidying.misses_hidden:
            return f"Nothing was changed. {_HIDDEN}"
        return f"Nothing was changed: no file that could be {_DONE[tidying.action].lower()} matches {condition or sql}."
    await _apply(step, tidying)
    lines = [f"{old} to {new}" if new else old for old, new in tidying.pairs[:_LISTED]]
    more = [f"and {count - _LISTED:,} more"] * (count > _LISTED)
    return "\n".join([f"{_DONE[tidying.action]} {counted(count, 'file')}:", *lines, *more])


async def _asked(step: StepContext, request: str, wanted: Action | None) -> Tidying:
    shown = overview(step.files.own, request, step.model.profile.look_tokens // 3)
    is_top_only: bool | None = None

    async def write(attempt: Try) -> str:
        hints = [*([f"The action is {wanted}."] if wanted else []), *attempt.hints]
        hint = "".join(f"\nHint: {hint}" for hint in hints)
        prompt = load_prompt(__package__, "tidy_files").fill(files=shown, request=request, hint=hint)
        profile = attempt.model.profile
        tokens, pattern = profile.reply_tokens // 4, _ONE_LINE if profile.terse else None
        reply = await attempt.model.ask(prompt, role="code", max_tokens=tokens, pattern=pattern, **attempt.options)
        step.log(f"{reply.text}\n")
        return "" if reply.truncated else reply.text

    async def run(line: str) -> Tidying:
        word, _, sql = line.partition(":")
        action = next((each for each in get_args(Action) if each == word.strip("`*\n ").lower()), None)
        if not action or action != (wanted or action):
            raise PlanloopError("bad_output", "Reply with move, copy or delete, a colon, and one short SELECT.")
        try:
            return await selected(step, action, Code((sql_in(sql),)))
        except PlanloopError as error:
            if error.code not in ("sql_error", "file_exists", "file_not_found"):
                raise
            raise PlanloopError("bad_output", " ".join(error.message.splitlines()[:2])[:300]) from None

    async def check(tidying: Tidying) -> list[Finding]:
        nonlocal is_top_only
        if (findings := findings_on(step, tidying)) or not (step.model.profile.has("votes") and _goes_deep(tidying)):
            return findings
        is_top_only = await _is_top_only(step, request) if is_top_only is None else is_top_only
        top = posixpath.commonpath([posixpath.dirname(old) for old, _ in tidying.pairs]) or "."
        hint = f"Leave subfolders alone: use folder = {literal(top)}."
        return [Finding(hint, "Files in subfolders were taken too; check that you meant that.")] * is_top_only

    earlier = len(step.warnings)
    checked = await ask_and_vote(step.model, write, run, check, lambda each: (each.action, *each.pairs))
    if "content" not in _columns_in(checked.value.query):
        # They are of files that only another candidate tried to read.
        del step.warnings[earlier:]
    for warning in checked.warnings:
        step.warn(warning)
    return checked.value


def _goes_deep(tidying: Tidying) -> bool:
    """Whether it takes files from several folders, and names none."""
    names_one = any(each.this.name == "folder" for each in tidying.query.find_all(exp.EQ, exp.In))
    return len({posixpath.dirname(old) for old, _ in tidying.pairs}) > 1 and not names_one


async def _is_top_only(step: StepContext, request: str) -> bool:
    """A small model overlooks a limit to one folder as it writes a query, so it is asked about just that."""
    prompt = load_prompt(__package__, "top_only").fill(request=request)
    reply = await step.model.ask(prompt, role="judge", max_tokens=3, pattern="top|all")
    return reply.text.strip().casefold() == "top"


def findings_on(step: StepContext, tidying: Tidying) -> list[Finding]:
    where, count = condition_of(tidying.query) or "the query", len(tidying.pairs)
    # Told to try again for hidden files that it cannot have, a model would widen its query to others.
    if not count and not tidying.misses_hidden:
        hint = f"{where[:200]} matched 0 files. Use only the conditions that the request names."
        return [Finding(hint, "No file was changed; check that the folder and the names are as you meant.")]
    if count == len(step.files.own) > 1 and (tidying.action == "delete" or tidying.query.args.get("where")):
        hint = f"{where[:200]} matched all {count:,} files. Choose only those that the request names."
        return [Finding(hint, f"All {count:,} files were {_DONE[tidying.action].lower()}; check that you meant that.")]
    for old, new in tidying.pairs:
        if new and posixpath.splitext(old)[1] and not posixpath.splitext(new)[1][1:].isalnum():
            hint = f"{old} would become {new}, with no proper suffix. Join the new name up with ||."
            return [Finding(hint, f"{old} lost its suffix as {new}; check that you meant that.")]
        if tidying.action == "move" and "/" in old and "/" not in new and new != old.rpartition("/")[2]:
            hint = f"{old} would leave its folder. To rename it there, start the new path with folder || '/'."
            return [Finding(hint, "The renamed files also left their folders; check that you meant that.")]
    return []


async def selected(step: StepContext, action: Action, code: Code) -> Tidying:
    query, *others = parse_statements(code, datetime.now().astimezone())
    if others or not isinstance(query, exp.Query):
        raise refused("the query must be one SELECT")
    table = await file_table(step, _columns_in(query))
    async with open_tables(step, {FILES: TableSource(FILES, [], table)}) as database:
        result = await database.query(sql_of(query))
    if action != "delete" and len(result.columns) != 2:
        raise refused(f"to {action} files, select two columns: the path, and the new path")
    if unknown := sorted({str(row[0]) for row in result.rows} - step.files.own.keys()):
        raise PlanloopError("file_not_found", f"{unknown[0]} is no file's path; select the column path first")
    if action == "delete":
        return Tidying(action, code, query, sorted({(str(row[0]), "") for row in result.rows}))
    return Tidying(action, code, query, _pairs(step, action, result.rows))


def _columns_in(query: exp.Expr) -> set[str]:
    return {column.name.lower() for column in query.find_all(exp.Column)}


def _pairs(step: StepContext, action: Action, rows: list[list[Cell]]) -> list[tuple[str, str]]:
    """Refuses new paths that would collide with each other, or with a file that stays."""
    files = step.files.own
    folders = {path[:at] for path in files for at, letter in enumerate(path) if letter == "/"} | {"."}
    pairs = set()
    for old, new in ((str(old), new) for old, new in rows):
        if not isinstance(new, str) or not new:
            raise refused(f"{old} would get no new path; leave such files out with WHERE")
        is_folder = new.endswith("/") or new in folders
        if (new := step.files.spelled(f"{new}/{old.rpartition('/')[2]}" if is_folder else new)) != old:
            pairs.add((old, new))
    leaving = {old for old, _ in pairs} if action == "move" else set()
    if action == "move" and len(leaving) < len(pairs):
        raise refused("a file would be moved to two places; give each file one row")
    # Many file systems take two names that differ in case for one.
    taken = {path.casefold(): path for path in files.keys() - leaving}
    arriving: dict[str, str] = {}
    for old, new in sorted(pairs):
        if new.casefold() in taken:
            raise PlanloopError("file_exists", f"{old} cannot become {new}, which exists already")
        if (other := arriving.setdefault(new.casefold(), old)) != old:
            raise PlanloopError("file_exists", f"{other} and {old} would both become {new}; give them different names")
    check_workspace(
        {path: files[path] for path in taken.values()} | {new: files[old] for old, new in pairs}, step.settings
    )
    return sorted(pairs)


async def _apply(step: StepContext, tidying: Tidying) -> None:
    files = step.files
    arriving = {new: files.manifest[old] for old, new in tidying.pairs if new}
    if tidying.action == "copy":
        # A listed file stays in the user's folder, so a copy of it needs its content.
        for old, new in tidying.pairs:
            if arriving[new].listed:
                files.write(new, await files.read(old), arriving.pop(new).mode)
    else:
        for old, _ in tidying.pairs:
            files.delete(old)
    files.manifest.update(arriving)
    check_workspace(files.own, step.settings)
