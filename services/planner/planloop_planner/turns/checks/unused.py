"""Doubts a step that writes or works something out without the data that the steps before it have read."""

from collections.abc import Iterator

from planloop_planner.job import PlanJob
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import files_made, guide_of
from planloop_planner.turns.steps import answers_the_goal, result_of


def check_unused_results(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """A step with no sources, after a reading that nothing uses, would make things up."""
    used = {name for step in turn.steps for name in step.steps_read()}
    readers = {name for name, tool in job.tools.items() if tool.uses_files and tool.effects == "none"}
    readings = [step for step in job.finished if step.tool in readers and step.id not in used]
    unused = next((step.id for step in readings[-1:] if not job.request.results[step.id].nothing), None)
    # A large model may write from a result that it has seen, but a step that gets just the goal has not seen it.
    unused = unused if job.model.profile.terse or answers_the_goal(turn.steps[-1], job) else None
    for place, step in enumerate(turn.steps):
        guide = guide_of(step, job)
        read = [each.id for each in turn.steps[:place] if each.tool in readers]
        # That a later step saves the reading does not show it to this one.
        unseen = unused or (read[-1] if read and guide.prose and job.model.profile.terse else None)
        if unseen and not step.steps_read() and (guide.prose or (files_made(step, job) and not guide.reads)):
            hint = f"step {step.id} does not see {result_of(unseen)} unless it has it in its arguments"
            warning = "A step was written without the result before it, so check that its text is not made up."
            yield Narrowing(hint, warning, shows_result=True)
        is_blind = guide.request and not (guide.prose or step.steps_read() or job.tools[step.tool or ""].uses_files)
        if is_blind and read:
            warning = "A step works something out with none of your data, so check that its figures are not made up."
            hint = f"step {step.id} sees no data unless its arguments hold {result_of(read[-1])}"
            yield Narrowing(hint, warning, shows_result=True)
        # Handed the whole goal, a step would also make up what the user's own tool has just found.
        is_passed_over = guide.listing == "ranked" and answers_the_goal(turn.steps[-1], job)
        if (step.tool in readers or is_passed_over) and step.id not in used:
            unused = step.id
