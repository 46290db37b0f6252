"""Tasks that run on an earlier task's files for a recipe's sake, and write to no folder."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from planloop._sdk import submission
from planloop._sdk.client import Client
from planloop._sdk.link import Link
from planloop._sdk.recipes.making import Recipe, recipe_of, tables_to_guard
from planloop._sdk.recipes.runs import Run, run_of
from planloop._sdk.recipes.templates import own_text
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Manifest
from planloop_contracts.goal import Goal
from planloop_contracts.plan import Plan, Step
from planloop_contracts.recipes import CHECK_TABLE, FixedCall
from planloop_contracts.references import escape
from planloop_contracts.task import Task

_ONLY_CRITICAL = 3
_HARMLESS = ("autonomy", "overwrite", "create", "loss")
"""These concern only the trial's own copy of the files."""


async def run_trial(link: Link, goal: Goal, files: Manifest) -> Task:
    """Returns once it has ended, or needs a person for more than changes to its copy."""
    client, goal = Client(link), goal.model_copy(update={"autonomy": _ONLY_CRITICAL})
    task = await submission.submit(link, goal, None, stored_files=files)
    while (task := await client.wait(task.id)).requests:
        request = task.requests[0]
        if request.kind == "question" or any(concern.kind not in _HARMLESS for concern in request.concerns):
            break
        await client.approve(request)
    return task


async def discard(link: Link, task_id: str) -> None:
    client = Client(link)
    with suppress(PlanloopError):
        await client.cancel(task_id)
    with suppress(PlanloopError):
        await client.delete(task_id)


async def guarded_recipe(link: Link, run: Run, *, questions: bool = False, varying: Sequence[str] = ()) -> Recipe:
    """The task's recipe, with a guard for each table that its code read."""
    tables = tables_to_guard(run)
    guards = await _guards(link, run, tables) if tables else {}
    recipe = recipe_of(run, guards, questions=questions, varying=varying)
    unguarded = [
        f"What {path} held could not be noted, so a change to it goes unnoticed." for path in tables.keys() - guards
    ]
    return Recipe(recipe.plan, [*recipe.notes, *sorted(unguarded)])


async def _guards(link: Link, run: Run, tables: Mapping[str, list[Step]]) -> dict[str, FixedCall]:
    """Tables are read now, and not in every task that nobody will save."""
    steps = {
        path: Step(
            id=f"table{number}",
            tool=CHECK_TABLE,
            args={"path": escape(path), "code": escape(own_text([step.args for step in readers]))},
            on_error="continue",
        )
        for number, (path, readers) in enumerate(tables.items())
    }
    goal = Goal(goal="Note what a recipe relies on", plan=Plan(steps=[*steps.values()]), project=run.task.project)
    try:
        task = await run_trial(link, goal, {path: run.created.origin.snapshot[path] for path in tables})
    except PlanloopError:
        return {}  # The files' contents have been pruned.
    trial = await run_of(link, task.id)
    await discard(link, task.id)
    return {path: call for path, step in steps.items() if (call := trial.fixed_call(step))}
