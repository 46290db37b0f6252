"""Planning without running: drafts, estimates and feasibility."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from planloop._sdk import folders, submission
from planloop._sdk.link import Link
from planloop_contracts.base import PlanloopError
from planloop_contracts.estimates import ASSESS, Assessment, AssessQuery, Estimate
from planloop_contracts.goal import Goal
from planloop_contracts.plan import Plan
from planloop_contracts.task import Folder, Task

if TYPE_CHECKING:
    from planloop._sdk.client import Client

Workspace = str | Path | None


class Planning:
    def __init__(self, client: "Client") -> None:
        self._client = client

    async def create(self, goal: Goal | str, workspace: Workspace = None, *, constraints: Sequence[str] = ()) -> Task:
        """Plans the goal and runs nothing. Once it has a plan, the task is a draft, which `resume` runs."""
        goal = Goal(goal=goal) if isinstance(goal, str) else goal
        draft = goal.model_copy(update={"draft": True, "constraints": [*goal.constraints, *constraints]})
        return await self._client.run(draft, workspace)

    async def decompose(self, goal: Goal | str, workspace: Workspace = None) -> Task:
        """As `create`, with the goal split into independent parts: the steps that have an `objective`."""
        goal = Goal(goal=goal) if isinstance(goal, str) else goal
        return await self.create(goal.model_copy(update={"strategy": "hierarchical"}), workspace)

    async def validate(self, subject: Task | Goal | Plan, workspace: Workspace = None) -> Assessment:
        """Whether a task's plan can run, or a plan, alone or in a goal that gives its terms, on that workspace."""
        link = self._client._link
        if isinstance(subject, Task):
            return await link.ask(ASSESS, AssessQuery(task_id=subject.id))
        goal = Goal(goal="Run the plan", plan=subject) if isinstance(subject, Plan) else subject
        return await assess(link, goal, None if workspace is None else folders.folder_at(workspace, link.settings))

    async def estimate(self, subject: Task | Goal | Plan, workspace: Workspace = None) -> Estimate:
        """What the plan is likely to take, going by earlier steps."""
        return estimate_in(await self.validate(subject, workspace))


async def assess(link: Link, goal: Goal, folder: Folder | None) -> Assessment:
    if goal.plan is None:
        raise PlanloopError("bad_input", "the goal has no plan; make one with `create`, and give the task")
    goal, snapshot, _ = await submission.with_snapshot(link, folders.in_project_of(folder, goal), folder)
    return await link.ask(ASSESS, AssessQuery(goal=goal, snapshot=snapshot))


def estimate_in(assessment: Assessment) -> Estimate:
    if assessment.estimate is None:
        raise PlanloopError(assessment.problems[0].code, assessment.problems[0].message)
    return assessment.estimate
