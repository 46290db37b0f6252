"""What the strategies that hand out parts of a goal share: asking the model for them, and making them steps."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from planloop_contracts.jobs import Planned
from planloop_contracts.plan import Step
from planloop_contracts.schemas import object_of
from planloop_planner.job import PlanJob
from planloop_planner.loop import planned_with
from planloop_planner.turns.prompt import describe_goal, describe_progress
from planloop_planner.turns.replies import WANTED, Schema, deliverables_in
from planloop_planner.turns.steps import fresh_id
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.prompts import load_prompt

Reply = dict[str, Any]


def parts_schema(part: Schema, most: int) -> Schema:
    """The parts come after what the goal wants delivered, which the loop checks at the end."""
    parts = {"type": "array", "items": part, "minItems": 1, "maxItems": most}
    return object_of(wanted=WANTED, parts=parts)


async def ask_for_parts(
    job: PlanJob,
    prompt: str,
    schema: Schema,
    told: Sequence[str] = (),
    check: Callable[[Reply], Awaitable[Sequence[Finding]]] | None = None,
) -> Reply:
    """`told` goes before the folder and the goal. With no sound reply, it raises `no_plan`."""
    look = await job.look()

    async def ask(attempt: Try) -> Reply:
        profile = attempt.model.profile
        lines = [*told, look.text, *describe_goal(job, profile), *describe_progress(job, profile)]
        lines += [f"A reply was refused: {hint}" for hint in attempt.hints]
        filled = load_prompt(__package__, prompt).fill(situation="\n".join(lines))
        options: dict[str, Any] = {"max_tokens": profile.reply_tokens, **attempt.options}
        reply = await attempt.model.ask_json(filled, schema, role="plan", **options)
        assert isinstance(reply, dict)
        return reply

    return (await ask_checked(job.model, ask, check, code="no_plan")).value


class PartSteps:
    """The steps of a new version. One that an earlier version finished is not run again."""

    def __init__(self, job: PlanJob) -> None:
        self._job = job
        self.new: list[Step] = []

    def add(self, step: Step) -> str:
        """Returns the id under which its result will be."""
        known = [*self._job.finished, *self.new]
        if twin := next((each for each in known if each.action == step.action), None):
            return twin.id
        self.new.append(step.model_copy(update={"id": fresh_id(step.id, [each.id for each in known])}))
        return self.new[-1].id

    def planned(self, reply: Reply, strategy: str) -> Planned:
        """The plan is not final: the loop combines the parts' results, saves what is wanted, and answers."""
        planned = planned_with(self._job, self.new, strategy)
        return planned.model_copy(update={"wanted": deliverables_in(reply["wanted"])})
