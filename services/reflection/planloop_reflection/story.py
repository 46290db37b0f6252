"""An ended task, read back from the ledger."""

from dataclasses import dataclass, replace
from typing import TypeVar

from planloop_contracts import endpoints
from planloop_contracts.endpoints import TaskQuery
from planloop_contracts.events import GET_FACTS, AnswerGiven, Event, Fact, PlanEvent, StepEvent, TaskCreated
from planloop_contracts.plan import Plan, Step
from planloop_contracts.task import Rating, Task
from planloop_runtime.bus.connection import Bus

Happened = TypeVar("Happened", bound=Event)


@dataclass(frozen=True)
class Story:
    task: Task
    facts: list[Fact]

    def events(self, kind: type[Happened]) -> list[Happened]:
        return [fact.data for fact in self.facts if isinstance(fact.data, kind)]

    @property
    def created(self) -> TaskCreated:
        return self.events(TaskCreated)[0]

    @property
    def plans(self) -> list[PlanEvent]:
        return self.events(PlanEvent)

    @property
    def goal(self) -> str:
        """As it was understood: a follow-up's own words mean something else in another conversation."""
        restated = [event.restated for event in self.plans] + [event.restated for event in self.events(AnswerGiven)]
        return next(filter(None, restated), self.task.goal.strip())

    @property
    def doubts(self) -> list[str]:
        """The warnings that are about the work, and not about how the task was submitted."""
        return [warning for warning in self.task.warnings if warning not in self.created.warnings]

    @property
    def rated(self) -> bool | None:
        return None if self.task.rating is None else self.task.rating.good

    def unless_rated(self, rating: Rating) -> "Story":
        """With this rating, if it has none of its own."""
        return replace(self, task=self.task.model_copy(update={"rating": self.task.rating or rating}))


async def read_story(bus: Bus, task_id: str) -> Story:
    query = TaskQuery(task_id=task_id)
    return Story(await bus.request(endpoints.GET_TASK, query), (await bus.request(GET_FACTS, query)).facts)


async def read_family(bus: Bus, task_id: str) -> list[Story]:
    """The task first, and then all that it started."""
    family = [story := await read_story(bus, task_id)]
    for started in story.events(StepEvent):
        family += await read_family(bus, started.child) if started.child else []
    return family


def actions_of(plan: Plan | None) -> list[object]:
    return [step.action for step in plan.all_steps] if plan else []


def outline_of(steps: list[Step]) -> str:
    """Tools and files alone: a small model copies any wording that it is shown."""
    calls = []
    for step in steps:
        path = step.args.get("path")
        paths = ", ".join(map(str, path)) if isinstance(path, list) else path
        if step.tool != "echo":
            calls.append(f"{step.tool or 'a sub-task'}({paths})" if paths else step.tool or "a sub-task")
    return ", then ".join(calls)[:200] or "echo"
