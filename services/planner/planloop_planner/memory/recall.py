"""What memory has for a plan job: a known plan, rules, and a few lines for the model."""

from dataclasses import dataclass, field

from planloop_contracts.files import Manifest
from planloop_contracts.guidance import Guidance
from planloop_contracts.jobs import Planned, PlanRequest
from planloop_contracts.memory import Memory
from planloop_contracts.tools import ToolSpec
from planloop_contracts.words import likeness
from planloop_memory.corrections import corrected_answers
from planloop_memory.recall import PATTERN_PREFIX, RELEVANT, MemoryStore
from planloop_memory.versions import revised_description, use_versions
from planloop_planner.memory.follow_ups import understood
from planloop_planner.memory.known_plans import known_plan
from planloop_runtime.bus.jobs import Job
from planloop_runtime.records import Records
from planloop_runtime.service import Service

_LESSONS = 2
_NEARLY_THE_SAME = 0.8


@dataclass(frozen=True)
class Recalled:
    request: PlanRequest
    """With the tools' descriptions that are in force."""
    lessons: list[str] = field(default_factory=list)
    known: Planned | None = None
    rules: list[Memory] = field(default_factory=list)
    """All that are stored, to choose from."""


async def recall_for(job: Job, service: Service) -> Recalled:
    request, records, files = job.assignment.request, Records(service.bus), job.files.manifest
    assert isinstance(request, PlanRequest)
    with job.clock.paused():
        await use_versions(records, job.assignment)
    request = await understood(job, request, service)
    with job.clock.paused():
        request = request.model_copy(update={"tools": [_in_force(tool) for tool in request.tools]})
        if not service.settings.remembers(request.project):
            return Recalled(request)
        store = MemoryStore(records)
        template, known = await known_plan(store, request, files, service) or (None, None)
        hints = await _hints(store, request, files, service.settings.protected)
        # A model that must act before it answers leaves the answer to a step, which is told the correction.
        if not job.model.profile.has("act_first"):
            task_id, goal = job.assignment.job.task_id, request.restated or request.goal.strip()
            hints += await corrected_answers(service.bus, task_id, request.project, service.settings.protected, goal)
        used = [template] if template else [hint for hint in hints if hint.kind != "template"]
        await store.note_use(job.assignment.job, request.project, used)
        rules = await store.rules(request.project, service.settings)
    return Recalled(request, [_line(hint) for hint in hints], known, rules)


async def note_rules(recalled: Recalled, chosen: Guidance | None, job: Job, service: Service) -> None:
    used = [rule for rule in recalled.rules if chosen and rule.text in chosen.rules]
    await MemoryStore(Records(service.bus)).note_use(job.assignment.job, recalled.request.project, used)


def _in_force(tool: ToolSpec) -> ToolSpec:
    """A description that a person promoted is shown to every model, in place of the summary too."""
    if (revised := revised_description(tool)) is None:
        return tool
    return tool.model_copy(update={"description": revised, "guide": tool.guide.model_copy(update={"summary": None})})


async def _hints(store: MemoryStore, request: PlanRequest, files: Manifest, protected: list[str]) -> list[Memory]:
    goal = request.restated or request.goal
    found = await store.recall(request.project, goal, ("lesson", "episode", "template"), protected)
    alike = [memory for memory in found if likeness(memory.goal, goal) >= RELEVANT]
    lessons = [each for each in alike if each.kind == "lesson"]
    # An error's cure is for the diagnosis to recall.
    changes = [each for each in alike if each.kind == "episode" and each.source == "person"]
    lessons += [each for each in changes if likeness(each.goal, goal) >= _NEARLY_THE_SAME]
    patterns = await store.find("lesson", project=request.project, key_prefix=PATTERN_PREFIX)
    offered = {tool.name for tool in request.tools}
    lessons += [each for each in patterns if not each.retired and each.failed and each.failed[0] in offered][:1]
    # An example that names a file which is gone would only mislead.
    examples = [each for each in alike if each.kind == "template" and files.keys() >= set(each.dependencies.files)]
    return [*lessons[:_LESSONS], *examples[: request.reason == "new"]]


def _line(memory: Memory) -> str:
    if memory.is_corrected_answer:
        return f"The user corrected an earlier answer to this goal: {memory.text}"
    return f"A similar goal was reached by: {memory.text}" if memory.kind == "template" else memory.text
