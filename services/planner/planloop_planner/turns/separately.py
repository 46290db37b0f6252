"""Plans each part of a goal as a request of its own. Handed the whole, a small model's change tries to do it all."""

from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import Plan
from planloop_contracts.words import share_of, spells
from planloop_planner.job import PlanJob
from planloop_planner.turns.asking import ask_for_turn
from planloop_planner.turns.checklist import file_owed
from planloop_planner.turns.checks.closed import ask_for_requests
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import guide_of
from planloop_planner.turns.steps import has_effects

_LEAST_SHARE_KEPT = 0.8
"""Of the goal's words, in all of its requests. With less, a condition may have been dropped."""
_LEAST_SHARE_OF_ITS_OWN = 0.5
"""Of a request's words, in the goal."""


async def part_by_part(turn: Turn, job: PlanJob) -> Turn:
    """In place of a first turn that edits a file and is to do more, if a turn can be had for each part.

    Other parts mostly build on each other, as a chart does on a total, and alone they would lose their conditions.
    """
    edits = any(each.kind == "change" for each in turn.wanted) and any(guide_of(s, job).edits for s in turn.steps)
    is_first = not (job.request.plan or job.request.wanted)
    if not (is_first and edits and any(each.kind != "change" for each in turn.wanted)):
        return turn
    whole = Turn("steps")
    for request in await _requests(job):
        # As a plan that goes on, the earlier parts keep their ids, and the later ones come after their changes.
        earlier = {"plan": Plan(steps=whole.steps), "reason": "continue"} if whole.steps else {}
        if (part := await _turn_for(job.with_request(goal=request, **earlier))) is None:
            return turn
        wanted = list(dict.fromkeys([*whole.wanted, *part.wanted]))
        whole = Turn("steps", "", [*whole.steps, *part.steps], wanted, warnings=[*whole.warnings, *part.warnings])
    # A question that is taken for a second change must not become one.
    changes = [sum(has_effects(s, job) and bool(guide_of(s, job).edits) for s in each.steps) for each in (whole, turn)]
    # Nor may a passing remark, planned alone, lead to the web.
    return whole if 0 < changes[0] <= changes[1] and _outside(whole, job) <= _outside(turn, job) else turn


def _outside(turn: Turn, job: PlanJob) -> set[str]:
    """Its tools that reach beyond the folder."""
    return {each.tool for each in turn.steps if each.tool in job.tools and job.tools[each.tool].effects == "outside"}


async def for_the_file_owed(job: PlanJob) -> Turn | None:
    """A turn on just the part that names it, where the results so far went into another file."""
    if not ((path := file_owed(job)) and job.changed and path in job.goal):
        return None
    naming = [request for request in await _requests(job) if spells(request, path)]
    if len(naming) != 1:
        return None
    # Shown its earlier steps, a small model writes them again.
    turn = await _turn_for(job.with_request(goal=naming[0], results={}, changed={}, wanted=[]))
    return turn and replace(turn, wanted=[])


async def _requests(job: PlanJob) -> list[str]:
    """Empty unless there are several, and they keep to the goal's words."""
    if not job.model.profile.has("separately") or job.goal != job.request.goal.strip():
        return []
    requests = await ask_for_requests(job)
    is_whole = share_of(job.goal, " ".join(requests)) >= _LEAST_SHARE_KEPT
    is_faithful = all(share_of(each, job.goal) >= _LEAST_SHARE_OF_ITS_OWN for each in requests)
    return requests if len(requests) > 1 and is_whole and is_faithful else []


async def _turn_for(job: PlanJob) -> Turn | None:
    try:
        return await ask_for_turn(job, {"steps"})
    except PlanloopError as error:
        if error.code != "no_plan":
            raise
        return None
