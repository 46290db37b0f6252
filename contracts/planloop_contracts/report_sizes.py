"""Turns a job's outcome that is too large into a failure: on the worker, and again before the ledger's loop."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Alternatives, Checked, Failed, Listed, Outcome, Planned, StepOutput
from planloop_contracts.limits import Limits
from planloop_contracts.sizes import MAX_SIZE, check_plan_size, size_of


def within_limits(outcome: Outcome, limits: Limits) -> Outcome:
    try:
        if type(outcome) is StepOutput:
            if outcome.warnings or len(outcome.result.text) + len(outcome.log) > MAX_SIZE:
                size_of([outcome.result.text, outcome.log, outcome.warnings], "the step's report is")
        elif isinstance(outcome, Planned | Alternatives):
            for option in outcome.options if isinstance(outcome, Alternatives) else [outcome]:
                check_plan_size(option.plan, {}, limits)
        elif isinstance(outcome, Listed):
            limits.enforce("max_for_each_items", len(outcome.items), "for_each")
            size_of(outcome.items, "the items of for_each are")
        elif isinstance(outcome, Checked):
            size_of(outcome.output, "the output is")
    except PlanloopError as error:
        return Failed(error=error.problem)
    return outcome
