"""Which plans may be kept for reuse."""

from collections.abc import Mapping

from planloop_contracts.events import PlanEvent
from planloop_contracts.figures import figures_in
from planloop_contracts.plan import Step
from planloop_contracts.recipes import RECIPE
from planloop_contracts.references import parse, text_of, texts_in
from planloop_contracts.team_tools import ASK_USER, ECHO
from planloop_contracts.tools import ToolSpec
from planloop_reflection.story import Story


def reusable_plan(story: Story, tools: Mapping[str, ToolSpec]) -> PlanEvent | None:
    """The task's first turn, if that did all the work and follows from the goal alone. In doubt there is none."""
    task, created, plans = story.task, story.created, story.plans
    if not plans or created.request.strategy != "auto" or created.origin.forked_from or task.agent:
        return None
    first, *later = plans
    if (first.author, first.reason) != ("planner", "new") or any(step.error for step in task.steps):
        return None
    # A recipe may since have been changed or deleted.
    if (first.strategy or "").startswith(RECIPE):
        return None
    steps = first.plan.all_steps
    # A later turn was written with results in view. One that only gives the answer is written anew each time.
    added = [step for plan in later for step in plan.plan.all_steps[len(steps) :]]
    if any(plan.reason != "continue" for plan in later) or any(step.tool != ECHO for step in added):
        return None
    if all(step.tool == ECHO for step in steps) or any(step.tool == ASK_USER for step in steps):
        return None
    return None if any(_may_hold_what_it_saw(step, story, tools) for step in steps) else first


def _may_hold_what_it_saw(step: Step, story: Story, tools: Mapping[str, ToolSpec]) -> bool:
    """The planner is shown the date and the start of some files, and can write what it saw there into a step."""
    goal, snapshot = story.created.request, story.created.origin.snapshot
    texts = [text for text in texts_in([step.args, step.objective]) if text not in snapshot]
    own = " ".join(part for text in texts for part in parse(text) if isinstance(part, str))
    if figures_in(own) - figures_in(" ".join([goal.goal, *goal.constraints, text_of(goal.inputs)])):
        return True
    spec = tools.get(step.tool or "")
    return bool(snapshot and spec and spec.guide.writes and not spec.guide.reads and not step.steps_read())
