"""Has the model write the query for a request in words."""

import posixpath
import re
from typing import get_args

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Code
from planloop_executor.support.voting import ask_and_vote
from planloop_executor.tools.files.tidying.checks import (
    findings_on,
    findings_on_case,
    findings_on_names,
    is_named,
    missed_below,
)
from planloop_executor.tools.files.tidying.file_table import TOP, below, folders_of, overview
from planloop_executor.tools.files.tidying.selection import Action, Tidying, columns_in, selected
from planloop_executor.tools.tables.trees import parse, parts_of, sql_in, text
from planloop_runtime.inference.checked import Finding, Try
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext

_ACTIONS: dict[str, Action] = {"move": "move", "sort": "move", "rename": "move", "copy": "copy", "delete": "delete"}
_REPLY = re.compile(r"\W*(?P<verb>\w+)(?: in (?P<folder>.+?)/, by [^:]*)?\W*?:(?P<sql>.*)", re.DOTALL)
_HEAD = r" in [^\n:,]{1,200}/, by [a-z ,]{1,30}: SELECT path"
_ONE_LINE = rf"((move|copy){_HEAD}, ['a-z]|(sort|rename){_HEAD},|delete{_HEAD} FROM files)[^\n]*"
"""Free to, a small model picks its files with CASE, and after its line it only corrects itself into errors."""
_DEPTH = r"[^:\n]{1,60}: (non-)?recursive"
_DEPTH_TOKENS = 24
_OTHER_ACTION = "The request may be to {} the files; check what was changed."


async def ask_for_tidying(step: StepContext, request: str, wanted: Action | None) -> Tidying:
    shown = overview(step.files.own, request, step.model.profile.look_tokens // 3)
    folders, limits = folders_of(step.files.own), list[str]()
    asked_for = wanted or (await _action_in(step, request) if step.model.profile.has("votes") else None)

    async def is_recursive() -> bool:
        limits[:] = limits or [await _limit_on_depth(step, request)]
        return not limits[0]

    async def write(attempt: Try) -> str:
        hints = [*([f"The action is {wanted}."] if wanted else []), *attempt.hints]
        hint = "".join(f"\nHint: {hint}" for hint in hints)
        profile = attempt.model.profile
        # A small model that has gone wrong goes on copying the paths that it is shown.
        files = shown.partition("\n")[0] if attempt.hints and profile.terse else shown
        prompt = load_prompt(__package__, "tidy_files").fill(files=files, request=request, hint=hint)
        tokens, pattern = profile.reply_tokens // 4, _ONE_LINE if profile.terse else None
        reply = await attempt.model.ask(prompt, role="code", max_tokens=tokens, pattern=pattern, **attempt.options)
        step.log(f"{reply.text}\n")
        return "" if reply.truncated else reply.text

    async def run(line: str) -> Tidying:
        said = _REPLY.match(line)
        action = said and _ACTIONS.get(said["verb"].lower())
        if not (said and action) or action != (wanted or action):
            raise PlanloopError("bad_output", "Reply as in the examples: the action, a colon, and one short SELECT.")
        folder, sql = posixpath.normpath(said["folder"] or TOP), sql_in(said["sql"])
        if folder not in folders:
            raise PlanloopError("bad_output", f"There is no folder {folder}. Name the one that the files are in now.")
        sql = _with_stars(_in_place(sql) if said["verb"].lower() == "rename" else sql)
        tidying = await _tried(step, action, _within(sql, folder, is_recursive=True))
        homes = {posixpath.dirname(old) for old, _ in tidying.pairs}
        # The query itself may have named the folder.
        top = common if homes and (common := posixpath.commonpath(homes)) and is_named(common, request) else folder
        if {each or TOP for each in homes} - {top} and step.model.profile.has("votes") and not await is_recursive():
            return await _tried(step, action, _within(sql, top, is_recursive=False))
        return tidying

    async def check(tidying: Tidying) -> list[Finding]:
        findings = await findings_on_names(step, tidying, request) or await findings_on_case(step, tidying)
        if not findings and step.model.profile.has("votes") and (deeper := await missed_below(step, tidying)):
            hint = "Files in subfolders are meant too. Name the folder before the colon, and do not test it in WHERE."
            findings += [Finding(hint, f"{deeper} was left alone; check that you meant that.")] * await is_recursive()
        # A second opinion may be wrong too, so it never presses for a deletion.
        if asked_for not in (None, "delete", tidying.action):
            findings.append(Finding(f"The action is {asked_for}.", _OTHER_ACTION.format(asked_for)))
        # That no file matches has been explained by then.
        return findings + (findings_on(step, tidying) if tidying.pairs or not findings else [])

    earlier = len(step.warnings)
    checked = await ask_and_vote(step.model, write, run, check, lambda each: (each.action, *each.pairs))
    # Those so far are of files that some candidate tried to read.
    passed_over = list(dict.fromkeys(step.warnings[earlier:])) * ("content" in columns_in(checked.value.query))
    del step.warnings[earlier:]
    spared = [f'"{limit}" was taken to leave subfolders out; check that you meant that.' for limit in limits if limit]
    disputed = [_OTHER_ACTION.format(asked_for)] * (asked_for not in (None, checked.value.action))
    for warning in dict.fromkeys([*passed_over, *spared, *disputed, *checked.warnings]):
        step.warn(warning)
    return checked.value


async def _tried(step: StepContext, action: Action, sql: str) -> Tidying:
    try:
        return await selected(step, action, Code((sql,)))
    except PlanloopError as error:
        if error.code not in ("sql_error", "file_exists", "file_not_found"):
            raise
        raise PlanloopError("bad_output", " ".join(error.message.splitlines()[:2])[:300]) from None


def _within(sql: str, folder: str, *, is_recursive: bool) -> str:
    """The query, on just the files of the folder that the model named before it."""
    if (folder == TOP and is_recursive) or (tree := parse(sql)) is None:
        return sql
    for select in [each for each in tree.find_all(exp.Select) if not each.parent_select]:
        table = parts_of(select)[0].alias_or_name if select.args.get("joins") else None
        select.where(below(folder, table) if is_recursive else exp.column("folder", table).eq(folder), copy=False)
    return text(tree)


def _with_stars(sql: str) -> str:
    """The prompt lets * stand for any text in a name, as people write it. DuckDB's LIKE knows only %."""
    if (tree := parse(sql)) is None:
        return sql
    for test in list(tree.find_all(exp.Like, exp.ILike)):
        if test.expression.is_string and "*" in test.expression.name and "content" not in columns_in(test):
            # In such a pattern, _ is meant as itself.
            test.expression.set("this", test.expression.name.replace("_", "\\_").replace("*", "%"))
            if "_" in test.expression.name:
                test.replace(exp.Escape(this=test.copy(), expression=exp.Literal.string("\\")))
    return text(tree)


def _in_place(sql: str) -> str:
    """A query for new names, as one for new paths. One that builds on a file's place gives paths already."""
    tree = parse(sql)
    if not isinstance(tree, exp.Select) or len(tree.selects) != 2 or columns_in(tree.selects[1]) & {"folder", "path"}:
        return sql
    name, folder = tree.selects[1].unalias(), exp.DPipe(this=exp.column("folder"), expression=exp.Literal.string("/"))
    name.replace(exp.DPipe(this=folder, expression=name.copy()))
    return text(tree)


async def _action_in(step: StepContext, request: str) -> Action | None:
    """A second opinion. Among the examples of queries, a small model takes many a copy for a move."""
    prompt = load_prompt(__package__, "action").fill(request=request)
    reply = await step.model.ask(prompt, role="judge", max_tokens=3, pattern="|".join(get_args(Action)))
    return _ACTIONS.get(reply.text.strip().lower())


async def _limit_on_depth(step: StepContext, request: str) -> str:
    """The request's words that leave subfolders out, if any. A small model overlooks them as it writes a query."""
    prompt = load_prompt(__package__, "depth").fill(request=request)
    reply = await step.model.ask(prompt, role="judge", max_tokens=_DEPTH_TOKENS, pattern=_DEPTH)
    quoted, _, verdict = reply.text.strip().rpartition(":")
    return quoted if verdict.strip() == "non-recursive" else ""
