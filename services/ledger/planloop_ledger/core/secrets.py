"""Which secrets a step uses, and which a model's plan may name. The ledger knows only their names."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import secrets_in
from planloop_contracts.task import Concern
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import StepState, TaskState

PREFIX = "secret:"
"""Marks a secret among the paths of the setting `protected`, and of a concern."""


def about_secrets(step: StepState, spec: ToolSpec, context: Context) -> Iterator[Concern]:
    for name in _used_by(step.step, spec):
        message = f"it uses the secret {name}"
        if _is_protected(name, context):
            yield Concern(
                kind="protected", step_id=step.id, message=f"{message}, which is protected", path=PREFIX + name
            )
        elif spec.effects == "outside":
            yield Concern(kind="outside", step_id=step.id, message=message, path=PREFIX + name)


def protected_secrets(plan: Plan, context: Context) -> Iterator[str]:
    if any(entry.startswith(PREFIX) for entry in context.rules.protected):
        for step in plan.all_steps:
            used = _used_by(step, context.fleet.tools.get(step.tool or ""))
            yield from (PREFIX + name for name in used if _is_protected(name, context))


def refuse_unnamed_secrets(state: TaskState, plan: Plan) -> None:
    """A model reads pages, files and results, so its plan gets only the secrets that a person named.

    A child's goal can hold results too, so it names none.
    """
    if not (wanted := _named_in(plan)):
        return
    said = [] if state.parent else [state.goal.goal, *state.goal.constraints, *state.comments]
    named = set(secrets_in(list(said))).union(*(_named_in(version.plan) for version in state.versions))
    if unnamed := [name for name in wanted if name not in named]:
        raise PlanloopError(
            "invalid_plan",
            f"the model's plan uses the secret {unnamed[0]}, which only you can name: "
            f"write {{{{secrets.{unnamed[0]}}}}} in the goal, or in a plan of your own",
        )


def _named_in(plan: Plan) -> list[str]:
    return secrets_in([step.args for step in plan.all_steps])


def _used_by(step: Step, spec: ToolSpec | None) -> list[str]:
    return list(dict.fromkeys([*secrets_in(step.args), *(spec.secrets if spec else ())]))


def _is_protected(name: str, context: Context) -> bool:
    globs = (entry.removeprefix(PREFIX) for entry in context.rules.protected if entry.startswith(PREFIX))
    return any(fnmatchcase(name, glob.strip().lower()) for glob in globs)
