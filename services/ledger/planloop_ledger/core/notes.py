"""A task's working memory: what it has found out, and what it has left to do."""

from planloop_contracts.plan import Step
from planloop_contracts.task import Progress, StepStatus
from planloop_ledger.core.state import FINISHED, TaskState

_MAX_LINES = 40
_LINE_CHARACTERS = 200


def progress_of(state: TaskState) -> Progress:
    steps = [state.steps[step.id] for step in state.versions[-1].plan.all_steps] if state.versions else []
    done = [step for step in steps if step.status == StepStatus.COMPLETED]
    facts = [
        f"{_name(failed.step)} failed: {_short(failed.diagnosis or failed.error.message)}" for failed in state.failures
    ]
    facts += [f"A person asked: {_short(comment)}" for comment in state.comments]
    facts += [f"{_name(step.step)}: {_short(step.output.result.text)}" for step in done[-_MAX_LINES:] if step.output]
    todo = [_name(step.step) for step in [step for step in steps if step.status not in FINISHED][:_MAX_LINES]]
    if state.planning or not (state.final or state.answered):
        todo.append("Plan what comes next")
    return Progress(
        facts=facts,
        todo=[] if state.status.ended else todo,
        steps_done=len(done),
        replans=len(state.failures),
        continuations=state.continuations,
        replans_without_progress=state.replans_without_progress,
    )


def _name(step: Step) -> str:
    return _short(step.title or step.objective or f"{step.id} ({step.tool})")


def _short(text: str) -> str:
    return " ".join(text[:_LINE_CHARACTERS].split()) + "…" * (len(text) > _LINE_CHARACTERS)
