"""What makes a step critical, judged by code from its tool, its arguments and its changes."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileChange, matching, spelled_as_in, workspace_path
from planloop_contracts.policy import Grant
from planloop_contracts.references import text_of
from planloop_contracts.task import Concern
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core import protection
from planloop_ledger.core.arguments import preview_arguments, reads_large_result
from planloop_ledger.core.context import Context
from planloop_ledger.core.secrets import about_secrets
from planloop_ledger.core.state import StepState, TaskState

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{0,20}://"
_IN_TEXT = re.compile(rf'{_SCHEME}([^/?#\s"]*)')
_AS_ARGUMENT = re.compile(rf"(?:{_SCHEME})?([^/?#]*)")
_VERBS = {"edit_file": "changes", "move_file": "moves", "delete_file": "deletes"}
_PLAIN_HOST = re.compile(r"[\w.-]+|\[[0-9a-f:]+\]")


def grant_for(state: TaskState, context: Context) -> Grant | None:
    """The standing approval of the plan that this task runs, while it runs exactly that."""
    if state.version != 1:
        return None
    if state.origin.saved_plan is None:
        return state.origin.grant
    name, version = state.origin.saved_plan
    saved = context.policy.plans.get(name)
    return saved.grant if saved and saved.version == version else None


def written_path(spec: ToolSpec, args: dict[str, JsonValue]) -> str | None:
    """A tool that changes the workspace without running code names its file in `path`."""
    with suppress(PlanloopError):
        if spec.effects == "workspace" and not spec.sandboxed and "path" in args:
            return workspace_path(text_of(args["path"]))
    return None


def before_running(
    state: TaskState, step: StepState, context: Context, exists: Callable[[str], object]
) -> Iterator[Concern]:
    spec = context.fleet.tools.get(step.step.tool or "")
    yield from about_secrets(step, spec, context) if spec else ()
    if spec is None or not (spec.effects != "none" or (spec.uses_files and protection.protected_paths(state, context))):
        return
    args, grant = preview_arguments(state, step), grant_for(state, context)
    if spec.effects == "outside":
        yield _concern("outside", step, f"{spec.name} acts outside the workspace")
        if grant and reads_large_result(state, step):
            yield _concern("bounds", step, "its arguments are too large to check against the approved hosts")
        for host in hosts_in(args) if grant else ():
            if grant and not _is_among(host, grant.hosts):
                yield _concern("bounds", step, f"{host} is not among the approved hosts", host)
    if path := written_path(spec, args):
        path, verb = spelled_as_in(path, state.origin.snapshot), _VERBS.get(spec.name, "overwrites")
        yield from _about_writing(state, step, path, verb if exists(path) else None, context)
    if spec.uses_files and protection.protected_paths(state, context):
        yield from (each for each in protection.about_reading(state, step, args, exists, context) if each.path != path)


def verbs_for(changes: list[FileChange]) -> dict[str, str]:
    """What these changes do to each file that existed."""
    made = {change.after.digest for change in changes if change.after and not change.before}
    return {
        change.path: "changes" if change.after else "moves" if change.before.digest in made else "deletes"
        for change in changes
        if change.before
    }


def about_changes(state: TaskState, step: StepState, context: Context, changes: list[FileChange]) -> Iterator[Concern]:
    verbs = verbs_for(changes)
    for change in changes:
        yield from _about_writing(state, step, change.path, verbs.get(change.path), context)
        if step.proposal and (lost := step.proposal.losses.get(change.path)):
            yield _concern("loss", step, f"{change.path} loses {'; '.join(lost)}", change.path)


def _about_writing(
    state: TaskState, step: StepState, path: str, verb: str | None, context: Context
) -> Iterator[Concern]:
    if verb:
        yield _concern("overwrite", step, f"it {verb} the existing file {path}", path)
    yield from protection.about_writing(state, step, path, context)
    if (grant := grant_for(state, context)) and not any(matching(pattern, [path]) for pattern in grant.paths):
        yield _concern("bounds", step, f"{path} is not among the approved paths", path)


def _concern(kind: Any, step: StepState, message: str, path: str | None = None) -> Concern:
    return Concern(kind=kind, step_id=step.id, message=message, path=path)


def hosts_in(args: dict[str, JsonValue]) -> list[str]:
    named = (text_of(value) for name, value in args.items() if name in ("host", "hostname", "url"))
    addresses = _IN_TEXT.findall(" ".join(map(text_of, args.values())))
    addresses += (found[1] for address in named if (found := _AS_ARGUMENT.match(address)))
    return sorted({re.sub(r":\d+$", "", address).lower() for address in addresses})


def _is_among(host: str, approved: list[str]) -> bool:
    """Programs disagree on where an address with an `@`, a backslash or a blank leads, so it is never approved."""
    return bool(_PLAIN_HOST.fullmatch(host)) and any(
        host == name.lower() or fnmatch(host, name.lower()) for name in approved
    )
