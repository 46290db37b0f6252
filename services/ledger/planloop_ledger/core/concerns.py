"""What makes a step critical, judged by code from its tool, its arguments and its changes."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any, get_args

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileChange, covered, matching, workspace_path
from planloop_contracts.inference import Tier
from planloop_contracts.policy import Grant
from planloop_contracts.references import text_of
from planloop_contracts.task import Concern
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core.arguments import preview_arguments, reads_large_result
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import StepState, TaskState

_TIERS: tuple[Tier, ...] = get_args(Tier)
_AUTHORITY = re.compile(r"[A-Za-z][A-Za-z0-9+.-]{0,20}://([^/?#\s\"]*)")


def tiers_for(state: TaskState, context: Context) -> tuple[Tier, ...]:
    """Whatever a step makes of a protected file can reach any later prompt, so the whole task stays local."""
    highest = context.rules.model_tier
    if highest == "local" or covered(context.rules.protected, [*state.origin.snapshot, *state.last_writer]):
        return ("local",)
    return _TIERS[: _TIERS.index(highest) + 1]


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


def before_running(state: TaskState, step: StepState, context: Context, files: Collection[str]) -> Iterator[Concern]:
    spec = context.fleet.tools.get(step.step.tool or "")
    if spec is None or not (spec.effects != "none" or (spec.uses_files and context.rules.protected)):
        return
    args, grant = preview_arguments(state, step), grant_for(state, context)
    if spec.effects == "outside":
        yield _concern("outside", step, f"{spec.name} acts outside the workspace")
        if grant and reads_large_result(state, step):
            yield _concern("bounds", step, "its arguments are too large to check against the approved hosts")
        for host in _hosts_in(args) if grant else ():
            if grant and not any(fnmatch(host, allowed.lower()) for allowed in grant.hosts):
                yield _concern("bounds", step, f"{host} is not among the approved hosts", host)
    if path := written_path(spec, args):
        yield from _about_writing(step, path, "overwrites" if path in files else None, context, grant)
    elif spec.uses_files:
        for path in _named_in(args, covered(context.rules.protected, files)):
            yield _concern("protected", step, f"it reads {path}, which is protected", path)


def about_changes(state: TaskState, step: StepState, context: Context, changes: list[FileChange]) -> Iterator[Concern]:
    for change in changes:
        verb = None if change.before is None else "changes" if change.after else "deletes"
        yield from _about_writing(step, change.path, verb, context, grant_for(state, context))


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


def _named_in(args: dict[str, JsonValue], paths: list[str]) -> list[str]:
    if "path" in args:
        target = text_of(args["path"])
        with suppress(PlanloopError, ValueError):
            target = workspace_path(target)
            return [target] if target in paths else matching(target, paths)
        return []
    text = " ".join(map(text_of, args.values()))
    return [path for path in paths if path.rpartition("/")[2] in text]


def _hosts_in(args: dict[str, JsonValue]) -> list[str]:
    """Only a port is dropped. Anything else odd about an address stays in it, and so matches no approved host."""
    named = [text_of(value) for name, value in args.items() if name in ("host", "hostname", "url")]
    found = _AUTHORITY.findall(" ".join(map(text_of, args.values())))
    addresses = [*found, *(address.partition("/")[0] for address in named if "://" not in address)]
    return sorted({re.sub(r":\d+$", "", address).lower().replace("\\", "/") for address in addresses})
