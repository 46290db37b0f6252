"""Puts a goal that follows on from others into words that stand alone, since tools get just the goal's words."""

from typing import Any

from planloop_contracts.conversations import Turn
from planloop_contracts.figures import figures_in
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.schemas import object_of
from planloop_memory.corrections import corrected_answers
from planloop_planner.job import PlanJob
from planloop_planner.turns.steps import brief
from planloop_runtime.bus.jobs import Job
from planloop_runtime.inference.checked import Finding, NoSoundReply, Try, ask_checked
from planloop_runtime.prompts import load_prompt
from planloop_runtime.service import Service

_TURNS = 3
_SCHEMA = {
    "type": "object",
    "anyOf": [object_of(request={"type": "string", "minLength": 2}), object_of(clear={"enum": [True]})],
}


async def understood(job: Job, request: PlanRequest, service: Service) -> PlanRequest:
    """The request with its goal restated, in view of what the person corrected in the earlier replies."""
    if request.earlier and not (request.plan or request.depth) and service.settings.remembers(request.project):
        task_id, turns = job.assignment.job.task_id, [turn.task_id for turn in request.earlier]
        found = await corrected_answers(service.bus, task_id, request.project, service.settings.protected, None, turns)
        said = {each.task_id: each.text for each in found}
        request = request.model_copy(
            update={"earlier": [_with(turn, said.get(turn.task_id)) for turn in request.earlier]}
        )
    restated = await restated_goal(PlanJob(request, job.files, job.model, service.settings))
    return request.model_copy(update={"restated": restated})


def _with(turn: Turn, correction: str | None) -> Turn:
    answer = f"{turn.answer or ''} (The user corrected this: {correction})"
    return turn.model_copy(update={"answer": answer}) if correction else turn


async def restated_goal(job: PlanJob) -> str | None:
    """Returns None outside a conversation. The ledger keeps the words, so the model is asked once for a task."""
    request, goal = job.request, job.request.goal.strip()
    if request.plan or request.depth or not request.earlier:
        return request.restated
    # A longer goal could not be written out again.
    if len(goal) > job.model.profile.reply_tokens:
        return goal
    lines = []
    for turn in request.earlier[-_TURNS:]:
        lines += [f"User: {brief(turn.goal, 300)}", f"Reply: {brief(turn.answer or '(none)', 200)}"]

    async def ask(attempt: Try) -> str:
        told = "\n".join([goal, *attempt.hints])
        prompt = load_prompt(__package__, "follow_up").fill(earlier="\n".join(lines), goal=told)
        options: dict[str, Any] = {"max_tokens": attempt.model.profile.reply_tokens, **attempt.options}
        reply = await attempt.model.ask_json(prompt, _SCHEMA, role="plan", **options)
        assert isinstance(reply, dict)
        return str(reply.get("request", "")).strip() or goal

    async def check(restated: str) -> list[Finding]:
        lost = [path for path in job.files.manifest if path in goal and path not in restated]
        lost += [f"{figure:g}" for figure in sorted(figures_in(goal) - figures_in(restated))]
        return [Finding(f"(Keep {', '.join(lost)} in it.)")] if lost else []

    try:
        return (await ask_checked(job.model, ask, check, tries=2)).value
    except NoSoundReply:
        return goal
