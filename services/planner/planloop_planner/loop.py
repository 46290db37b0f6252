"""The loop: look, act, check, answer.

The ledger asks for one turn at a time. The model replies with steps, which the ledger runs before it asks again, or it
ends the task: with an answer, a question, or the reason why it cannot.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Answered, Planned
from planloop_contracts.plan import Plan, Step
from planloop_contracts.task import Deliverable
from planloop_contracts.team_tools import ASK_USER
from planloop_planner.job import PlanJob
from planloop_planner.turns import ending
from planloop_planner.turns.asking import ask_for_turn
from planloop_planner.turns.checklist import undelivered
from planloop_planner.turns.replies import ENDINGS, Form, Turn
from planloop_planner.turns.separately import for_the_file_owed, part_by_part
from planloop_planner.turns.sources import guide_of
from planloop_planner.turns.steps import answers_the_goal, code_step, kept_steps
from planloop_runtime.inference.checked import NoSoundReply


@dataclass(frozen=True)
class Bounds:
    strategy: str
    steps_a_turn: int | None = None
    one_turn: bool = False
    """The last step's result is then the answer."""


AUTO = Bounds("auto")
DIRECT = Bounds("direct", one_turn=True)
REACT = Bounds("react", steps_a_turn=1)


async def next_turn(job: PlanJob, bounds: Bounds = AUTO) -> Planned | Answered:
    """Returns the next steps, or the task's ending."""
    if job.request.reason == "failed":
        # It may come from a child task, whose step names no tool.
        error = job.request.failures[-1].error
        if any(error.code in tool.guide.final_errors for tool in job.tools.values()):
            return Answered(answer=error.message, outcome="not_done")
    turn = await _turn(job, bounds)
    if turn.form == "steps":
        wanted = turn.wanted or job.request.wanted
        is_final = bounds.one_turn or is_all_that_is_wanted(turn.steps[-1], wanted, job)
        warnings = ending.warnings_on_sources(job, [*job.finished, *turn.steps]) if is_final else []
        planned = planned_with(job, turn.steps, bounds.strategy, is_final)
        return planned.model_copy(update={"wanted": turn.wanted, "warnings": [*turn.warnings, *warnings]})
    if turn.form == "question" and job.request.attended and ASK_USER in job.tools:
        question = code_step(job, ASK_USER, "Ask you a question", question=turn.text)
        return planned_with(job, [question], bounds.strategy)
    return _conclude(job, turn, bounds)


async def _turn(job: PlanJob, bounds: Bounds) -> Turn:
    """Where the work seems done, a small model is first asked just to close."""
    forms, closing = _forms(job, bounds), None
    if job.model.profile.has("closing") and ending.seems_done(job):
        with suppress(NoSoundReply):
            closing = await ending.ask_to_close(job, may_go_on="steps" in forms)
    if closing:
        return await _after_closing(closing, job, forms, bounds)
    if bounds == AUTO and "steps" in forms:
        return await for_the_file_owed(job) or await part_by_part(await ask_for_turn(job, forms), job)
    return await ask_for_turn(job, forms, bounds.steps_a_turn)


async def _after_closing(closing: Turn, job: PlanJob, forms: set[Form], bounds: Bounds) -> Turn:
    """Its answer, unless the model or a check finds that something is still to do."""
    if "steps" in forms and (unread := ending.seen_in_part(closing, job)):
        return await ask_for_turn(job, {"steps"}, bounds.steps_a_turn, f"Still to do: {unread.hint}", held_to=[unread])
    if "steps" in forms and (query := ending.query_for_a_guess(closing, job)):
        return Turn("steps", steps=[query])
    if closing.form == "answer":
        return closing
    try:
        turn = await ask_for_turn(job, forms, bounds.steps_a_turn, f"Still to do: {closing.text}")
    except PlanloopError as error:
        if error.code != "no_plan":
            raise
        # To fail now would throw away what the steps have found.
        return replace(await ending.ask_to_close(job, may_go_on=False), left=[closing.text])
    if turn.form == "answer" and not turn.left:
        doubt = "The model was not sure that the results cover the whole goal, so check the answer against it."
        return replace(turn, warnings=[*turn.warnings, doubt])
    return turn


def planned_with(job: PlanJob, steps: list[Step], strategy: str, final: bool = False) -> Planned:
    """The ledger appends to a plan that goes on. After a failure or a comment, it takes a whole new version."""
    earlier = [] if job.request.reason == "continue" else kept_steps(job)
    return Planned(plan=Plan(steps=[*earlier, *steps]), final=final, strategy=strategy)


def _forms(job: PlanJob, bounds: Bounds) -> set[Form]:
    """What the model may reply now."""
    request, profile = job.request, job.model.profile
    if bounds.one_turn:
        return {"steps", "cannot"}
    forms: set[Form] = {"steps", *ENDINGS}
    turns_used = job.settings.max_continuations - request.continuations_left + len(request.failures)
    if request.reason == "continue" and (not request.continuations_left or turns_used >= profile.turns):
        forms -= {"steps", "question"} if request.attended else {"steps"}
    has_tried = bool(job.finished or request.failures)
    if has_tried and all(result.nothing for result in request.results.values()):
        forms.remove("answer")
    if profile.has("act_first") and not any(result.nothing for result in request.results.values()):
        # A tool that puts a question to the files says so itself when they hold no answer.
        last = [guide_of(step, job) for step in job.finished[-1:] if request.reason == "continue"]
        was_answered = any(guide.asks_the_files for guide in last)
        # Nor does one step's error undo what the others found.
        has_found = was_answered or (request.reason == "failed" and job.finished)
        forms -= {"not_in_files"} if has_found or undelivered(job) else set()
    if profile.has("act_first") and [each.error.code for each in request.failures] == ["bad_arguments"]:
        forms.remove("cannot")
    if profile.has("act_first") and (not has_tried or request.reason == "comment"):
        forms -= {"answer", "not_in_files"}
    return forms


def is_all_that_is_wanted(step: Step, wanted: list[Deliverable], job: PlanJob) -> bool:
    """Whether its result can end the task. Only a checklist shows that the goal wants no more than an answer."""
    only_tells = job.model.profile.has("checklist") and all(each.kind == "tell" for each in wanted)
    return only_tells and (answers_the_goal(step, job) or (len(wanted) == 1 and guide_of(step, job).verbatim))


def _conclude(job: PlanJob, turn: Turn, bounds: Bounds) -> Planned | Answered:
    answered = ending.answer_of(job, turn)
    if step := ending.answer_as_step(job, turn, answered):
        planned = planned_with(job, [step], bounds.strategy, final=True)
        return planned.model_copy(update={"left": answered.left, "warnings": answered.warnings})
    return answered
