"""One plan job, as the loop and every strategy get it."""

from dataclasses import dataclass, field, replace

from planloop_contracts.jobs import Planned, PlanRequest
from planloop_contracts.memory import Memory
from planloop_contracts.plan import MERGE, Step
from planloop_contracts.references import escape
from planloop_contracts.team_tools import ASK_USER, MATERIAL
from planloop_contracts.tools import ToolSpec
from planloop_planner.look import Look, look_at
from planloop_runtime.inference.client import Model
from planloop_runtime.settings import Settings
from planloop_runtime.worker.files import StepFiles


@dataclass(frozen=True)
class PlanJob:
    request: PlanRequest
    files: StepFiles
    model: Model
    settings: Settings
    lessons: list[str] = field(default_factory=list)
    known: Planned | None = None
    """The plan that reached this very goal before."""
    stored_rules: list[Memory] = field(default_factory=list)
    understood: str | None = None
    """For a child task, what the person asked for."""
    skill: str = ""
    """What the model is told of the chosen skill."""
    replies: dict[tuple[str, str], str] = field(default_factory=dict)
    """What the model has said to closed questions, by their prompts' names and texts."""

    @property
    def tools(self) -> dict[str, ToolSpec]:
        """Those that the task may use."""
        return {tool.name: tool for tool in self.request.tools if not tool.refusal}

    @property
    def rules(self) -> list[str]:
        """The house rules that were chosen for the goal."""
        return self.request.guidance.rules if self.request.guidance else []

    @property
    def finished(self) -> list[Step]:
        """The steps that a new version can keep."""
        steps = self.request.plan.steps if self.request.plan else []
        return [step for step in steps if step.id in self.request.results and step.id != MERGE]

    @property
    def changed(self) -> set[str]:
        """The paths that the finished steps made, changed or deleted."""
        return {path for paths in self.request.changed.values() for path in paths}

    @property
    def goal(self) -> str:
        """The goal, with the constraints, comments and replies to questions that people have added to it."""
        request, asked = self.request, (step for step in self.finished if step.tool == ASK_USER)
        replies = [f"{step.args.get('question')} {request.results[step.id].text}" for step in asked]
        return "\n".join([request.goal.strip(), *request.constraints, *request.comments, *replies])

    @property
    def goal_template(self) -> str:
        """What `{{goal}}` in the model's steps stands for."""
        if self.request.depth and list(self.request.inputs) == [MATERIAL]:
            return f"{{{{inputs.{MATERIAL}}}}}\n\n{escape(self.goal)}"
        return escape(self.goal) + self.inputs_template

    @property
    def inputs_template(self) -> str:
        return "".join(f"\n{escape(name)}: {{{{inputs.{name}}}}}" for name in self.request.inputs)

    def without_tool(self, name: str) -> "PlanJob":
        return self.with_request(tools=[tool for tool in self.request.tools if tool.name != name])

    def with_request(self, **changes: object) -> "PlanJob":
        return replace(self, request=self.request.model_copy(update=changes))

    async def look(self) -> Look:
        return await look_at(self.files, self.goal, self.settings, self.model.profile.look_tokens)
