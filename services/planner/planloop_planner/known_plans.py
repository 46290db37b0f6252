"""The plan that reached a goal before, where nothing that it was written for has changed. In doubt, there is none."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Manifest
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.memory import Footing, Memory
from planloop_contracts.plan import Plan
from planloop_contracts.validation import validate_plan
from planloop_contracts.values import names_file
from planloop_contracts.words import share_of, terms_in
from planloop_planner.adapting import adapt, changed_values
from planloop_planner.wording import read_goal
from planloop_runtime.bus.connection import Bus
from planloop_runtime.footing import creation_of, footing_of, head_of, is_data, is_named
from planloop_runtime.recall import MemoryStore, is_usable, template_id
from planloop_runtime.service import Service

_TRIED_TEMPLATES = 5
_OPENED_FILES = 30
_BEARS_ON_THE_GOAL = 1 / 3


async def known_plan(
    store: MemoryStore, request: PlanRequest, files: Manifest, service: Service
) -> tuple[Memory, Plan] | None:
    """The template, and its plan for this goal."""
    own_id = template_id(request.project, request.goal, request.constraints, request.read_only, request.inputs)
    templates = await store.find("template", project=request.project, key_prefix=own_id[: len(own_id) // 2])
    # Where this very goal's plan was retired, its neighbours' are no better.
    if any(template.id == own_id and template.retired for template in templates):
        return None
    usable = [template for template in templates if is_usable(template, service.settings.protected)]
    for template in sorted(usable, key=lambda template: template.id != own_id)[:_TRIED_TEMPLATES]:
        with suppress(PlanloopError):
            if plan := await _fitted(template, request, files, service):
                return template, plan
    return None


async def _fitted(template: Memory, request: PlanRequest, files: Manifest, service: Service) -> Plan | None:
    plan, old, goal = template.plan, template.footing, request.goal.strip()
    tools = {tool.name: tool for tool in request.tools}
    if plan is None or template.task_id is None or (changes := changed_values(template.goal, goal)) is None:
        return None
    renamed = {value.text: new for value, new in changes.items() if value.kind == "file"}
    created = {renamed.get(path, path): digest for path, digest in old.created.items()}
    if tools.keys() - old.tools or any(_is_in_the_way(path, digest, goal, files) for path, digest in created.items()):
        return None
    if changes:
        # Other values may call for other files than the planner chose.
        if (old.rivals and old.files) or not all(names_file(goal, path) for path in created):
            return None
        if (plan := adapt(plan, template.goal, goal, changes, [*old.files, *old.created])) is None:
            return None
    validate_plan(plan, tools, request.inputs, service.settings)
    new = await footing_of(service.bus, plan, goal, files, created, tools)
    if (new.shapes, new.rivals) != (old.shapes, old.rivals):
        return None
    earlier = (await creation_of(service.bus, template.task_id)).origin.snapshot
    values = [text for value, text in changes.items() if value.kind != "file"]
    return None if await _has_news(service.bus, goal, values, _left_to_choice(goal, files, new), earlier) else plan


def _is_in_the_way(path: str, digest: str, goal: str, files: Manifest) -> bool:
    """The plan made this file anew, so it would replace one that is there now, even for a goal that adds to it."""
    if path not in files:
        return False
    if not names_file(goal, path):
        return files[path].digest != digest
    wording = read_goal(goal, files)
    return wording.edits or path not in wording.targets


def _left_to_choice(goal: str, files: Manifest, footing: Footing) -> Manifest:
    """The files whose contents could make the planner choose otherwise."""
    settled = {*footing.created, *(path for path in footing.files if is_data(path) or not footing.rivals)}
    return {path: entry for path, entry in files.items() if path not in settled and not is_named(path, goal, files)}


async def _has_news(bus: Bus, goal: str, values: Collection[str], files: Manifest, earlier: Manifest) -> bool:
    """Whether a new or changed file speaks of the goal, or any file of one of its new values."""
    changed = {path for path, entry in files.items() if path not in earlier or earlier[path].digest != entry.digest}
    if len(opened := files.keys() if values else changed) > _OPENED_FILES:
        return True
    for path in opened:
        text = f"{path} {(await head_of(bus, files[path])).decode(errors='replace')}"
        if _mentions(text, values) or (path in changed and share_of(goal, text) >= _BEARS_ON_THE_GOAL):
            return True
    return False


def _mentions(text: str, values: Iterable[str]) -> bool:
    terms = terms_in(text)
    return any(terms_in(value) <= terms for value in values)
