"""What code can tell about a failure from its error alone."""

from planloop_contracts.base import Problem
from planloop_contracts.jobs import Failure
from planloop_contracts.references import text_of

_ADVICE = {
    "bad_arguments": "Give the tool the arguments that it takes.",
    "bad_path": "Use relative paths inside the workspace.",
    "bad_reference": "Refer to a result as a whole, unless it is JSON with that field.",
    "budget_exceeded": "Use fewer and cheaper steps.",
    "check_failed": "Reach the result another way, so that it passes its check.",
    "conflict": "Let one step write each file, or make the later writer need the earlier.",
    "context_overflow": "Search or query the files, instead of passing them whole to the model.",
    "deadline_exceeded": "Use fewer and faster steps.",
    "file_not_found": "Use only files that the workspace has.",
    "limit_exceeded": "Work on less at a time.",
    "no_sandbox": "Do without the python tool on this machine.",
    "out_of_memory": "Work on less at a time, or query tables with SQL.",
    "read_only": "Leave read-only files as they are, and write to another.",
    "rejected": "A person refused this step. Do as they said, and do not propose it again.",
    "sql_error": "Query only columns that the table has.",
    "timeout": "Use a faster method, or split the work.",
}
_QUOTED_LENGTH = 300


def cause_of(error: Problem, failure: Failure | None) -> str:
    # A traceback has its point at the end.
    message = error.message[-_QUOTED_LENGTH:] if error.code == "python_error" else error.message[:_QUOTED_LENGTH]
    if failure is None:
        return f"The task failed ({error.code}): {message}"
    return f"Step {failure.step.id} ({failure.step.tool or 'a child task'}) failed ({error.code}): {message}"


def action_of(failure: Failure | None) -> str:
    if failure is None:
        return "none"
    return failure.step.objective or f"{failure.step.tool} {text_of(failure.step.args)[: _QUOTED_LENGTH * 2]}"


def known_advice(error: Problem) -> str | None:
    return _ADVICE.get(error.code)


def general_advice(failure: Failure | None) -> str:
    tool = failure and failure.step.tool
    return f"Use {tool} differently, or another tool." if tool else "Take another approach."


def needs_reading(failure: Failure) -> bool:
    """Only its result shows why it failed its check."""
    return bool(failure.result)
