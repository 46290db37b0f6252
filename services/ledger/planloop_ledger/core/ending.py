"""How a task ended: its outcome, and the sources, evidence and warnings of the steps that its answer rests on."""

from collections.abc import Iterator
from itertools import islice

from planloop_contracts.jobs import StepOutput
from planloop_contracts.task import Evidence, Source, Status, StepStatus, TaskOutcome
from planloop_contracts.wording import Wording
from planloop_ledger.core.graph import parts_of
from planloop_ledger.core.state import StepState, TaskState

_MOST_LISTED = 100
_NAME_CHARACTERS = 200


def steps_in_order(state: TaskState) -> Iterator[StepState]:
    for step in state.versions[-1].plan.all_steps if state.versions else ():
        yield state.steps[step.id]
        yield from parts_of(state.steps[step.id], state.steps)


def outputs_of(state: TaskState, step: StepState) -> list[StepOutput]:
    """Those of its items and its tool calls, and its own."""
    return [part.output for part in (*parts_of(step, state.steps), step) if part.output]


def superseded(state: TaskState) -> set[str]:
    """The steps of a plan that grew which later turns made irrelevant. Where that cannot be known, a step counts."""
    if all(version.final for version in state.versions):
        return set()
    found, read, later = set[str](), set[str](), list[StepState]()
    for step in (state.steps[step.id] for step in reversed(state.versions[-1].plan.all_steps)):
        after = [each for each in later if each.version > step.version]
        if after and step.id not in read and _is_outdone(state, step, after):
            found.update(part.id for part in (step, *parts_of(step, state.steps)))
            continue
        read.update(step.step.steps_read())
        if step.status == StepStatus.COMPLETED and step.output and not step.output.result.nothing:
            later.append(step)
    return found


def _is_outdone(state: TaskState, step: StepState, after: list[StepState]) -> bool:
    """`after` are the steps of later turns that found something."""
    if _acted(state, step):
        return False
    if step.status != StepStatus.COMPLETED or not step.output or step.output.result.nothing:
        return True
    # A model may copy a figure from this result into a later step. One that read the files itself needs none.
    read_again = [_files_behind(state, each) for each in after]
    if state.final and all(read_again) and not any(_acted(state, each) for each in after):
        return True
    looked_at = {source.path for source in step.output.sources}
    return bool(looked_at) and not _files_behind(state, step) and looked_at <= set().union(*read_again)


def _acted(state: TaskState, step: StepState) -> bool:
    return step.acted or any(output.changes or output.change for output in outputs_of(state, step))


def _files_behind(state: TaskState, step: StepState) -> set[str]:
    return {path for output in outputs_of(state, step) for each in output.evidence for path in each.files}


def _counting(state: TaskState) -> list[StepState]:
    irrelevant = superseded(state)
    return [step for step in steps_in_order(state) if step.id not in irrelevant]


def outcome_of(state: TaskState) -> tuple[TaskOutcome | None, list[str]]:
    """With the parts of the goal that are left."""
    if state.failure:
        return state.failure.outcome, state.failure.left
    if state.status == Status.COMPLETED:
        return judge(state)
    return "not_done" if state.status.ended else None, []


def judge(state: TaskState) -> tuple[TaskOutcome, list[str]]:
    """For a task that has its answer. The planner's word stands, unless it says `done` and the steps show otherwise."""
    given = state.answered
    if given and given.outcome != "done":
        return given.outcome, given.left
    left = list(given.left if given else state.versions[-1].left)
    for step in _counting(state):
        left += _left_by(state, step)
    left = list(islice(dict.fromkeys(left), _MOST_LISTED))
    lacks_answer = state.answer.nothing and not state.answer.expected
    if lacks_answer and not state.file_changes():
        asks = (output := state.answer_step.output) and output.outcome == "question"
        return "question" if asks else "not_in_files", left
    if lacks_answer:
        left = left or [_name_of(state, state.answer_step)]
    return "partial" if left else "done", left


def _left_by(state: TaskState, step: StepState) -> list[str]:
    if step.caller:
        return []
    if output := step.output:
        lacks_part = output.outcome != "done" and not (state.final and step is state.answer_step)
        return output.left or ([_name_of(state, step)] if lacks_part else [])
    # The planner has seen which of its steps failed, but not which of their items.
    is_known = state.answered and not step.is_item
    return [] if is_known or step.status not in (StepStatus.FAILED, StepStatus.SKIPPED) else [_name_of(state, step)]


def _name_of(state: TaskState, step: StepState) -> str:
    name = Wording(state.versions[-1].plan, state.titles).name_of(step.step, step.item if step.is_item else None)
    return " ".join(name.split())[:_NAME_CHARACTERS]


def sources_of(state: TaskState) -> list[Source]:
    return list(dict.fromkeys(source for step in _counting(state) if step.output for source in step.output.sources))


def evidence_of(state: TaskState) -> list[Evidence]:
    """One piece names all rules and skills. Then comes each step's first, since a step may give one for every cell."""
    given = [step.output.evidence for step in _counting(state) if step.output and step.output.evidence]
    followed = _followed(state, [piece for each in given for piece in each])
    given = [[piece for piece in each if not (piece.rules or piece.skills)] for each in given]
    pieces = [*followed, *(each[0] for each in given if each), *(piece for each in given for piece in each[1:])]
    return list({piece.model_dump_json(): piece for piece in pieces[:_MOST_LISTED]}.values())


def _followed(state: TaskState, pieces: list[Evidence]) -> list[Evidence]:
    if chosen := state.guidance:
        pieces = [Evidence(rules=chosen.rules, skills=[chosen.skill] if chosen.skill else []), *pieces]
    rules = list(dict.fromkeys(rule for piece in pieces for rule in piece.rules))
    skills = list(dict.fromkeys(skill for piece in pieces for skill in piece.skills))
    return [Evidence(rules=rules, skills=skills)] if rules or skills else []


def warnings_of(state: TaskState) -> list[str]:
    warnings = [*state.warnings, *(state.failure_warnings if state.failure else ())]
    for step in _counting(state):
        if step.output:
            # A child's warning may name the child's own steps.
            is_named = step.child and not state.generated
            warnings += (f"in {step.id}: {text}" if is_named else text for text in step.output.warnings)
        if step.status == StepStatus.FAILED and step.error and state.on_error(step) == "continue":
            warnings.append(f"step {step.id} failed, and the plan went on: {step.error.message}")
        if step.status == StepStatus.UNKNOWN and state.status.ended:
            warnings.append(f"it is not known whether step {step.id} took effect")
    is_over = state.versions and state.final and not state.open_steps and not state.halted_by
    if is_over and not state.answered and not state.answer_step.output:
        warnings.append(f"step {state.answer_step.id} was to make the answer, and did not complete")
    distinct = list(dict.fromkeys(warnings))
    rest = len(distinct) - _MOST_LISTED
    return distinct if rest <= 0 else [*distinct[:_MOST_LISTED], f"and {rest} more warnings"]
