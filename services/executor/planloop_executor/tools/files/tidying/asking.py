"""Has the model write the query for a request in words."""

import posixpath
from collections.abc import Hashable

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Code
from planloop_contracts.words import mentions
from planloop_executor.support.voting import ask_and_vote
from planloop_executor.tools.files.tidying import checks
from planloop_executor.tools.files.tidying.file_table import TOP, folders_of, overview
from planloop_executor.tools.files.tidying.line import PATTERN, read_line
from planloop_executor.tools.files.tidying.selection import DONE, Action, Tidying, columns_in, selected
from planloop_runtime.inference.checked import Finding, Try
from planloop_runtime.inference.criterion import criterion_of
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext

_OTHER_TOPICS = ("name", "type", "content", "date", "size")
_OTHER_ACTION = "The request may be to {} the files; check what was changed."


async def ask_for_tidying(step: StepContext, request: str, wanted: Action | None) -> Tidying:
    shown = overview(step.files.own, request, step.model.profile.look_tokens // 3)
    folders, limits = folders_of(step.files.own), list[str]()
    asked_for = wanted or (await _action_in(step, request) if step.model.profile.has("votes") else None)

    async def is_recursive() -> bool:
        limits[:] = limits or [await _limit_on_depth(step, request)]
        return not limits[0]

    is_for_meaning: bool | None = None

    async def write(attempt: Try) -> str:
        hints = [*([f"The action is {wanted}."] if wanted else []), *attempt.hints]
        hint = "".join(f"\nHint: {hint}" for hint in hints)
        profile = attempt.model.profile
        # A small model that has gone wrong goes on copying the paths that it is shown.
        files = shown.partition("\n")[0] if attempt.hints and profile.terse else shown
        template = load_prompt(__package__, "tidy_files").when(["meaning"] * bool(is_for_meaning or not profile.terse))
        prompt = template.fill(files=files, request=request, hint=hint)
        tokens, pattern = profile.reply_tokens // 4, PATTERN if profile.terse else None
        reply = await attempt.model.ask(prompt, role="code", max_tokens=tokens, pattern=pattern, **attempt.options)
        step.log(f"{reply.text}\n")
        return "" if reply.truncated else reply.text

    async def run(reply: str) -> Tidying:
        line = read_line(reply)
        if line.action != (wanted or line.action):
            raise PlanloopError("bad_output", f"Begin the reply with {wanted}.")
        if line.folder not in folders:
            hint = f"There is no folder {line.folder}. Name the one that the files are in now."
            raise PlanloopError("bad_output", hint)
        checks.refuse_stars(line.query)
        tidying = await _tried(step, line.action, line.code(is_recursive=True))
        homes = {posixpath.dirname(old) or TOP for old, _ in tidying.pairs}
        if homes <= {line.folder} or not step.model.profile.has("votes") or await is_recursive():
            return tidying
        # The query itself may have named the folder.
        if line.folder not in homes and (common := posixpath.commonpath(homes)) and mentions(request, common):
            hint = "Subfolders are to be left out. Before the colon, name the very folder that the files are in."
            raise PlanloopError("bad_output", hint)
        return await _tried(step, line.action, line.code(is_recursive=False))

    async def check(tidying: Tidying) -> list[Finding]:
        nonlocal is_for_meaning
        if step.model.profile.terse and (words := checks.words_in_content(step, tidying)):
            is_for_meaning = bool(await criterion_of(request, step.model)) if is_for_meaning is None else is_for_meaning
            if is_for_meaning:
                warning = f"Only the files that hold the word {words!r} were taken; others may mean the same."
                return [Finding("Words may differ. Have each file read, with judge(content, ...).", warning)]
        findings = await checks.on_names(step, tidying, request) or await checks.on_case(step, tidying)
        if not findings and step.model.profile.has("votes") and (deeper := await checks.missed_below(step, tidying)):
            hint = "Files in subfolders are meant too. Name the folder before the colon, and do not test it in WHERE."
            findings += [Finding(hint, f"{deeper} was left alone; check that you meant that.")] * await is_recursive()
        # A second opinion may be wrong too, so it never presses for a deletion.
        if asked_for not in (None, "delete", tidying.action):
            findings.append(Finding(f"The action is {asked_for}.", _OTHER_ACTION.format(asked_for)))
        # That no file matches has been explained by then.
        return findings + (checks.on_effect(step, tidying) if tidying.pairs or not findings else [])

    earlier = len(step.warnings)
    checked = await ask_and_vote(step.model, write, run, check, _effect)
    # Those so far are of files that some candidate tried to read.
    was_read = bool(checked.value.judgements) or "content" in columns_in(checked.value.query)
    passed_over = list(dict.fromkeys(step.warnings[earlier:])) * was_read
    del step.warnings[earlier:]
    spared = [f'"{limit}" was taken to leave subfolders out; check that you meant that.' for limit in limits if limit]
    disputed = [_OTHER_ACTION.format(asked_for)] * (asked_for not in (None, checked.value.action))
    for warning in dict.fromkeys([*checked.value.judgements, *passed_over, *spared, *disputed, *checked.warnings]):
        step.warn(warning)
    return checked.value


def _effect(tidying: Tidying) -> Hashable:
    return None if tidying.judgements else (tidying.action, *tidying.pairs)


async def _tried(step: StepContext, action: Action, code: Code) -> Tidying:
    try:
        return await selected(step, action, code, may_judge=True)
    except PlanloopError as error:
        if error.code not in ("sql_error", "file_exists", "file_not_found"):
            raise
        raise PlanloopError("bad_output", " ".join(error.message.splitlines()[:2])[:300]) from None


async def _action_in(step: StepContext, request: str) -> Action | None:
    """A second opinion. Among the examples of queries, a small model takes many a copy for a move."""
    return await step.model.choose(load_prompt(__package__, "action").fill(request=request), DONE)


async def _limit_on_depth(step: StepContext, request: str) -> str:
    """The request's words that leave subfolders out, if any. A small model overlooks them as it writes a query."""
    prompt = load_prompt(__package__, "depth").fill(request=request)
    quoted, depth = await step.model.choose_on_grounds(prompt, ("recursive", "non-recursive"))
    if depth != "non-recursive":
        return ""
    # It also takes many another condition for such a limit, until it is shown those words alone.
    prompt = load_prompt(__package__, "topic").fill(words=quoted)
    return "" if await step.model.choose(prompt, ("depth", "place", *_OTHER_TOPICS)) in _OTHER_TOPICS else quoted
