"""What makes a step critical, judged by code from its tool, its arguments and its changes."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileChange, covered, matching, workspace_path
from planloop_contracts.policy import Grant
from planloop_contracts.references import text_of
from planloop_contracts.task import Concern
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core.arguments import preview_arguments, reads_large_result
from planloop_ledger.core.context import Context
from planloop_ledger.core.secrets import about_secrets, protected_secrets
from planloop_ledger.core.state import ProtectedPaths, StepState, TaskState

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{0,20}://"
_IN_TEXT = re.compile(rf'{_SCHEME}([^/?#\s"]*)')
_AS_ARGUMENT = re.compile(rf"(?:{_SCHEME})?([^/?#]*)")
_VERBS = {"edit_file": "changes", "move_file": "moves", "delete_file": "deletes"}
_PLAIN_HOST = re.compile(r"[\w.-]+|\[[0-9a-f:]+\]")


def protected_paths(state: TaskState, context: Context) -> Collection[str]:
    """Of all the paths that the task ever held, and the secrets in its plans. Each is matched once."""
    if not (patterns := tuple(context.rules.protected)):
        return ()
    if patterns != state.protected.patterns:
        state.protected = ProtectedPaths(patterns)
    known = state.protected
    known.found.update(dict.fromkeys(covered(patterns, state.paths[known.seen :])))
    for version in state.versions[known.plans_seen :]:
        known.found.update(dict.fromkeys(protected_secrets(version.plan, context)))
    known.seen, known.plans_seen = len(state.paths), len(state.versions)
    return known.found


def grant_for(state: TaskState, context: Context) -> Grant | None:
    """The standing approval of the saved plan that this task runs, while it runs exactly that."""
    if state.origin.saved_plan is None or state.version != 1:
        return None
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
    if spec is None or not (spec.effects != "none" or (spec.uses_files and context.rules.protected)):
        return
    args, grant = preview_arguments(state, step), grant_for(state, context)
    if spec.effects == "outside":
        yield _concern("outside", step, f"{spec.name} acts outside the workspace")
        if grant and reads_large_result(state, step):
            yield _concern("bounds", step, "its arguments are too large to check against the approved hosts")
        for host in _hosts_in(args) if grant else ():
            if grant and not _is_among(host, grant.hosts):
                yield _concern("bounds", step, f"{host} is not among the approved hosts", host)
    if path := written_path(spec, args):
        verb = _VERBS.get(spec.name, "overwrites")
        yield from _about_writing(step, path, verb if exists(path) else None, context, grant)
    elif spec.uses_files:
        for path in filter(exists, _named_in(args, protected_paths(state, context))):
            yield _concern("protected", step, f"it reads {path}, which is protected", path)


def about_changes(state: TaskState, step: StepState, context: Context, changes: list[FileChange]) -> Iterator[Concern]:
    for change in changes:
        verb = None if change.before is None else "changes" if change.after else "deletes"
        yield from _about_writing(step, change.path, verb, context, grant_for(state, context))
        if step.proposal and (lost := step.proposal.losses.get(change.path)):
            yield _concern("loss", step, f"{change.path} loses {'; '.join(lost)}", change.path)


def _about_writing(
    step: StepState, path: str, verb: str | None, context: Context, grant: Grant | None
) -> Iterator[Concern]:
    if verb:
        yield _concern("overwrite", step, f"it {verb} the existing file {path}", path)
    if covered(context.rules.protected, [path]):
        yield _concern("protected", step, f"it writes {path}, which is protected", path)
    if grant and not any(matching(pattern, [path]) for pattern in grant.paths):
        yield _concern("bounds", step, f"{path} is not among the approved paths", path)


def _concern(kind: Any, step: StepState, message: str, path: str | None = None) -> Concern:
    return Concern(kind=kind, step_id=step.id, message=message, path=path)


def _named_in(args: dict[str, JsonValue], paths: Collection[str]) -> list[str]:
    if "path" not in args:
        text = " ".join(map(text_of, args.values()))
        return [path for path in paths if path.rpartition("/")[2] in text]
    named = []
    for given in args["path"] if isinstance(args["path"], list) else [args["path"]]:
        with suppress(PlanloopError):
            target = workspace_path(text_of(given))
            named += [target] if target in paths else matching(target, paths) if paths else []
    return list(dict.fromkeys(named))


def _hosts_in(args: dict[str, JsonValue]) -> list[str]:
    named = (text_of(value) for name, value in args.items() if name in ("host", "hostname", "url"))
    addresses = _IN_TEXT.findall(" ".join(map(text_of, args.values())))
    addresses += (found[1] for address in named if (found := _AS_ARGUMENT.match(address)))
    return sorted({re.sub(r":\d+$", "", address).lower() for address in addresses})


def _is_among(host: str, approved: list[str]) -> bool:
    """Programs disagree on where an address with an `@`, a backslash or a blank leads, so it is never approved."""
    return bool(_PLAIN_HOST.fullmatch(host)) and any(
        host == name.lower() or fnmatch(host, name.lower()) for name in approved
    )
