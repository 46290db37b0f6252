"""What memory has for a plan job: a known plan, or else a few lines for the model."""

from dataclasses import dataclass, field

from planloop_contracts.files import Manifest
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.memory import Memory
from planloop_contracts.plan import Plan
from planloop_contracts.words import likeness
from planloop_planner.known_plans import known_plan
from planloop_runtime.bus.jobs import Job
from planloop_runtime.recall import PATTERN_PREFIX, RELEVANT, MemoryStore
from planloop_runtime.records import Records
from planloop_runtime.service import Service
from planloop_runtime.versions import revised_description, use_versions

_LESSONS = 2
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
        if may_reuse and (found := await known_plan(store, request, job.files.manifest, service)):
            await store.note_use(job.assignment.job, request.project, [found[0]])
            return Recalled(request, known=found[1])
        hints = await _hints(store, request, job.files.manifest, service.settings.protected)
        await store.note_use(job.assignment.job, request.project, (h for h in hints if h.kind != "template"))
    return Recalled(request, [_line(hint) for hint in hints])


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
