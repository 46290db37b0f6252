"""Which checks a turn must pass, and in what order."""

from collections.abc import AsyncIterator, Callable, Sequence

from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.checks.gathering import check_columns, check_extraction, check_names_as_rows, glues_a_table
from planloop_planner.turns.checks.meaning import check_words_for_meaning
from planloop_planner.turns.checks.merging import check_merge
from planloop_planner.turns.checks.mix_ups import (
    check_question_as_letters,
    check_question_as_lines,
    check_rows_as_files,
)
from planloop_planner.turns.checks.narrowing import (
    Narrowing,
    check_prose_as_table,
    check_size,
    check_table_as_text,
    handed_on,
    kept_of,
)
from planloop_planner.turns.checks.parts import check_parts
from planloop_planner.turns.checks.reporting import check_report
from planloop_planner.turns.checks.unasked import check_change_as_new, check_changed_file
from planloop_planner.turns.replies import Turn
from planloop_runtime.inference.checked import Finding

Check = Callable[[Turn, PlanJob], Sequence[Finding]]


async def judge_steps(turn: Turn, job: PlanJob, look: Look, check: Check, most_steps: int) -> list[Finding]:
    """The findings on a turn of steps. One with no hint only narrows a further try, or warns."""

    def faults(turn: Turn, job: PlanJob) -> list[Finding]:
        return [*check(turn, job), *check_prose_as_table(turn, job, look), *check_table_as_text(turn, job)]

    # Each of these sets the next try on another course, so only the first that finds something counts.
    course = (
        await _all(check_question_as_letters(turn, job))
        or [*check_change_as_new(turn, job)]
        or await _all(check_changed_file(turn, job))
        or [*check_merge(turn, job, look)]
        or [*check_report(turn, job)]
        or [*check_names_as_rows(turn, job)]
    )
    if not (course or any(check_table_as_text(turn, job))):
        course = await _all(check_question_as_lines(turn, job, look))
        course = course or await _all(check_words_for_meaning(turn, job, look))
    own = [*faults(turn, job), *check_size(turn, job, most_steps)]
    if (own or glues_a_table(turn, job)) and not course and (extraction := [*check_extraction(turn, job, look)]):
        # What was wrong with the other way has no bearing on this one, but it still refuses the reply.
        course, own = extraction, [Finding(each.hint, each.warning) for each in own]
    course = course or ([] if own else await _all(check_columns(turn, job)))
    if course:
        return [*course, *own]
    # These cost a call, which is spent only on steps that are otherwise sound.
    findings = own or await _all(check_rows_as_files(turn, job)) or await _all(check_parts(turn, job))
    return [*([*handed_on(turn, job)] or kept_of(turn, job, faults)), *findings] if findings else []


async def _all(findings: AsyncIterator[Narrowing]) -> list[Narrowing]:
    return [each async for each in findings]
