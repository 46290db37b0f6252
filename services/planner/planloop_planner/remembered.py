"""What memory has for a plan job: a known plan, or else a few lines for the model."""

from contextlib import suppress
from dataclasses import dataclass, field

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Manifest
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.memory import Memory
from planloop_contracts.plan import Plan
from planloop_contracts.validation import validate_plan
from planloop_contracts.values import names_file
from planloop_contracts.words import likeness
from planloop_planner.adapting import adapt, changed_values
from planloop_runtime.bus.jobs import Job
from planloop_runtime.footing import footing_of
from planloop_runtime.recall import PATTERN_PREFIX, RELEVANT, MemoryStore, is_usable, template_id
from planloop_runtime.records import Records
from planloop_runtime.service import Service
from planloop_runtime.versions import revised_description, use_versions

_LESSONS = 2
_TRIED_TEMPLATES = 5
_NEARLY_THE_SAME = 0.8


@dataclass(frozen=True)
class Recalled:
    request: PlanRequest
    """With the tools' descriptions that are in force."""
    lessons: list[str] = field(default_factory=list)
    known: Plan | None = None


async def recall_for(job: Job, service: Service) -> Recalled:
    request, records = job.assignment.request, Records(service.bus)
    assert isinstance(request, PlanRequest)
    with job.clock.paused():
        await use_versions(records, job.assignment)
        tools = [t.model_copy(update={"description": revised_description(t) or t.description}) for t in request.tools]
        request = request.model_copy(update={"tools": tools})
        if not service.settings.remembers(request.project):
            return Recalled(request)
        store = MemoryStore(records)
        may_reuse = (request.reason, request.strategy, request.alternatives) == ("new", "auto", 1)
        if may_reuse and (found := await _known_plan(store, job, request, service)):
            await store.note_use(job.assignment.job, request.project, [found[0]])
            return Recalled(request, known=found[1])
        hints = await _hints(store, request, job.assignment.files, service.settings.protected)
        await store.note_use(job.assignment.job, request.project, (h for h in hints if h.kind != "template"))
    return Recalled(request, [_line(hint) for hint in hints])


async def _known_plan(
    store: MemoryStore, job: Job, request: PlanRequest, service: Service
) -> tuple[Memory, Plan] | None:
    own_id = template_id(request.project, request.goal, request.constraints, request.read_only, request.inputs)
    templates = await store.find("template", project=request.project, key_prefix=own_id[: len(own_id) // 2])
    # Where this very goal's plan was retired, its neighbours' are no better.
    if any(template.id == own_id and template.retired for template in templates):
        return None
    usable = [template for template in templates if is_usable(template, service.settings.protected)]
    for template in sorted(usable, key=lambda template: template.id != own_id)[:_TRIED_TEMPLATES]:
        with suppress(PlanloopError):
            if plan := await _fitted(template, job, request, service):
                return template, plan
    return None


async def _fitted(template: Memory, job: Job, request: PlanRequest, service: Service) -> Plan | None:
    plan, old, goal, files = template.plan, template.footing, request.goal.strip(), job.assignment.files
    if plan is None or (changes := changed_values(template.goal, goal)) is None:
        return None
    renamed = {value.text: new for value, new in changes.items() if value.kind == "file"}
    created = {renamed.get(path, path): digest for path, digest in old.created.items()}
    unasked = [path for path in created if not names_file(goal, path)]
    if any(path in files and files[path].digest != created[path] for path in unasked):
        return None
    if changes:
        # Other values may call for other files than the planner chose.
        if unasked or (old.rivals and old.files):
            return None
        if (plan := adapt(plan, template.goal, goal, changes, [*old.files, *old.created])) is None:
            return None
    tools = {tool.name: tool for tool in request.tools}
    validate_plan(plan, tools, request.inputs, service.settings)
    new = await footing_of(service.bus, plan, goal, files, created, tools)
    return plan if (new.shapes, new.rivals) == (old.shapes, old.rivals) else None


async def _hints(store: MemoryStore, request: PlanRequest, files: Manifest, protected: list[str]) -> list[Memory]:
    found = await store.recall(request.project, request.goal, ("lesson", "episode", "template"), protected)
    alike = [memory for memory in found if likeness(memory.goal, request.goal) >= RELEVANT]
    lessons = sorted((each for each in alike if each.kind == "lesson"), key=lambda lesson: lesson.source != "person")
    # An error's cure is for the diagnosis to recall.
    changes = [each for each in alike if each.kind == "episode" and each.source == "person"]
    lessons += [each for each in changes if likeness(each.goal, request.goal) >= _NEARLY_THE_SAME]
    patterns = await store.find("lesson", project=request.project, key_prefix=PATTERN_PREFIX)
    offered = {tool.name for tool in request.tools}
    lessons += [each for each in patterns if not each.retired and each.failed and each.failed[0] in offered][:1]
    # An example that names a file which is gone would only mislead.
    examples = [each for each in alike if each.kind == "template" and files.keys() >= set(each.footing.files)]
    return [*lessons[:_LESSONS], *examples[: request.reason == "new"]]


def _line(memory: Memory) -> str:
    return f"A similar goal was reached by: {memory.text}" if memory.kind == "template" else memory.text
