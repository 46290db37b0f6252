"""One plan job, as every strategy gets it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Planned, PlanRequest
from planloop_contracts.plan import MERGE, Plan, Step
from planloop_planner.omissions import omission_warnings
from planloop_planner.planning import TEMPERATURES, situation_for, write_plan
from planloop_planner.situation import TAUGHT, Situation, brief
from planloop_runtime.inference.client import Model
from planloop_runtime.inference.parse import json_in
from planloop_runtime.prompts import PromptTemplate
from planloop_runtime.settings import Settings
from planloop_runtime.worker.files import StepFiles

Result = TypeVar("Result")
Schema = dict[str, Any]
STALLED = "stalled"
_REPAIRABLE = ("invalid_plan", "bad_output", "bad_path", STALLED)
_MAX_TOKENS = 700


@dataclass(frozen=True)
class Case:
    request: PlanRequest
    files: StepFiles
    model: Model
    settings: Settings
    lessons: list[str] = field(default_factory=list)
    known: Plan | None = None
    """The plan that reached this very goal before."""

    @property
    def finished(self) -> list[Step]:
        """The steps that a new version can keep."""
        steps = self.request.plan.steps if self.request.plan else []
        return [step for step in steps if step.id in self.request.results and step.id != MERGE]

    def has_tool(self, name: str) -> bool:
        return any(tool.name == name and not tool.refusal for tool in self.request.tools)

    def without_tool(self, name: str) -> "Case":
        tools = [tool for tool in self.request.tools if tool.name != name]
        return replace(self, request=self.request.model_copy(update={"tools": tools}))

    async def situation(self) -> Situation:
        return await situation_for(self.request, self.files, self.settings, self.lessons)

    async def direct_plan(self) -> Plan:
        """The whole plan at once, or after a failure, the plan with the failed step replaced."""
        return await write_plan(self.request, self.files, self.model, self.settings, self.lessons)

    async def planned_directly(self) -> Planned:
        plan = await self.direct_plan()
        has_calls = any(step.tool not in TAUGHT for step in plan.steps)
        warnings = omission_warnings(plan, await self.situation()) if has_calls else []
        return Planned(plan=plan, strategy="direct", warnings=warnings)

    async def ask_until_sound(
        self, template: PromptTemplate, situation: str, schema: Callable[[], Schema], read: Callable[[Any], Result]
    ) -> Result:
        """A reply that `read` refuses is asked for afresh, with the reason."""
        faults: list[PlanloopError] = []
        for attempt, temperature in enumerate(TEMPERATURES):
            feedback = dict.fromkeys(f"A reply was refused: {brief(fault.message, 300)}" for fault in faults)
            prompt = template.fill(situation="\n".join([situation, *feedback]))
            options: Schema = {"max_tokens": _MAX_TOKENS, "temperature": temperature, "seed": attempt}
            try:
                reply = await self.model.ask(prompt, role="plan", json_schema=schema(), **options)
                if reply.truncated:
                    raise PlanloopError("bad_output", "it was cut off at the token limit")
                return read(json_in(reply.text, {"type": "object"}))
            except PlanloopError as error:
                if error.code not in _REPAIRABLE:
                    raise
                faults.append(error)
        code = STALLED if faults[-1].code == STALLED else "no_plan"
        raise PlanloopError(code, f"gave up after {len(faults)} replies of the model: {faults[-1].message}")


def object_of(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
