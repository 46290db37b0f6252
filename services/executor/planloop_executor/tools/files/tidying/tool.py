"""`tidy_files`: moves, copies or deletes the files that a query selects."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import check_workspace
from planloop_contracts.phrases import counted
from planloop_contracts.references import Code
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_executor.tools.files.tidying.asking import ask_for_tidying
from planloop_executor.tools.files.tidying.selection import DONE, Action, Tidying, selected
from planloop_executor.tools.tables.recipes.calls import SAVED_TIDYING, fixed_call
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.changing.statements import condition_of, sql_of

_LISTED = 20
_HIDDEN = "Hidden files were not looked at: a task gets them only with --include, such as --include '.*'."


@tool(
    effects="workspace",
    sandboxed=True,
    uses_model=True,
    guide=Guide(
        title="Tidy the files",
        summary="Moves, renames, copies or deletes whole files, never rows, by name, type, size, date or content.",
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
        tidying = await ask_for_tidying(step, request, action)
    else:
        raise PlanloopError("bad_arguments", "give a request in words, or an action and a query in SQL")
    if not tidying.judgements:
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
        return f"Nothing was changed: no file that could be {DONE[tidying.action].lower()} matches {condition or sql}."
    await _apply(step, tidying)
    lines = [f"{old} to {new}" if new else old for old, new in tidying.pairs[:_LISTED]]
    more = [f"and {count - _LISTED:,} more"] * (count > _LISTED)
    return "\n".join([f"{DONE[tidying.action]} {counted(count, 'file')}:", *lines, *more])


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
