"""Which plans may be kept for reuse."""

from itertools import pairwise

from planloop_contracts.events import StepResultEvent
from planloop_contracts.plan import Plan
from planloop_contracts.words import terms_in
from planloop_reflection.story import Story, action
from planloop_runtime.footing import texts_in


def is_reusable(story: Story) -> bool:
    """Only a plan that follows from the goal holds for other contents, and not one that follows from what it found."""
    plans, task = story.plans, story.task
    if not (task.plan and task.final and story.created.request.strategy == "auto"):
        return False
    if story.created.origin.forked_from or all(step.tool == "echo" for step in task.plan.all_steps):
        return False
    if any(plan.author != "planner" or not plan.final or plan.reason == "comment" for plan in plans):
        return False
    # A lesson quotes what an attempt gave.
    if any("lesson" in step.args for step in task.plan.all_steps):
        return False
    found = {term for result in story.events(StepResultEvent) for term in terms_in(result.result)}
    for old, new in pairwise(plans):
        before = [action(step) for step in old.plan.all_steps]
        added = Plan.model_construct(steps=[step for step in new.plan.all_steps if action(step) not in before])
        if new.reason == "failed" and (_terms_of(added) - _terms_of(old.plan) - terms_in(task.goal)) & found:
            return False
    return True


def _terms_of(plan: Plan) -> set[str]:
    return {
        term for step in plan.all_steps for text in texts_in([step.args, step.objective]) for term in terms_in(text)
    }
