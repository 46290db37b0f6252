"""A project's recipe for a goal that asks for the same job, perhaps in other words or with other values."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.figures import unfounded_figures
from planloop_contracts.jobs import Planned
from planloop_contracts.plan import Plan
from planloop_contracts.recipes import RECIPE
from planloop_contracts.references import text_of, texts_in
from planloop_contracts.schemas import object_of
from planloop_contracts.validation import validate_plan
from planloop_contracts.words import spells
from planloop_memory.meaning import nearest
from planloop_planner.job import PlanJob
from planloop_planner.turns.paths import covered_by
from planloop_runtime.inference.checked import NoSoundReply, Try, ask_checked
from planloop_runtime.prompts import load_prompt

_CANDIDATES = 2
_WORTH_ASKING = 0.35
"""Of likeness. It only spares the question for a goal on another subject, and the model decides the rest."""
_YEAR = re.compile(r"(?<!\d)20\d\d(?!\d)")


async def recipe_for(job: PlanJob) -> Planned | None:
    goal, recipes = job.request.goal.strip(), [each for each in job.request.recipes if each.plan.goal]
    ranked = [(each, 1.0) for each in recipes if each.plan.goal == goal]
    ranked = ranked or await nearest(goal, recipes, lambda each: each.plan.goal or "", job.settings)
    for saved, likeness in ranked[:_CANDIDATES]:
        if likeness >= _WORTH_ASKING and (planned := await fitted(job, saved.name, saved.plan)):
            return planned
    return None


async def fitted(job: PlanJob, name: str, recipe: Plan) -> Planned | None:
    """The recipe with the goal's values as its inputs. None if the goal is another job, or in any doubt."""
    goal = job.request.goal.strip()
    values = recipe.defaults if recipe.goal == goal else await _values_for(job, recipe)
    if values is None or not _has_its_files(job, recipe, values) or _may_be_out_of_date(goal, recipe, values):
        return None
    inputs = {key: each.model_copy(update={"default": values.get(key)}) for key, each in recipe.inputs.items()}
    try:
        validate_plan(recipe, job.tools, values, job.settings)
    except PlanloopError:
        return None
    return Planned(plan=recipe, inputs=inputs, strategy=RECIPE + name)


async def _values_for(job: PlanJob, recipe: Plan) -> dict[str, JsonValue] | None:
    goal, old = job.request.goal.strip(), recipe.defaults
    # Longer ones could not be compared within a small model's means.
    if not recipe.goal or len(recipe.goal + goal + text_of(old)) > 4 * job.model.profile.reply_tokens:
        return None
    kinds: dict[str, Any] = {
        key: {"type": "number" if recipe.inputs[key].type == "number" else "string"} for key in old
    }
    # The values come first, or a small model takes another value for another job.
    schema = object_of(
        values=object_of(**kinds), difference={"type": "string", "maxLength": 120}, same={"type": "boolean"}
    )
    prompt = load_prompt(__package__, "same_recipe").fill(saved=recipe.goal, values=text_of(old), goal=goal)

    async def ask(attempt: Try) -> dict[str, JsonValue] | None:
        tokens = attempt.model.profile.reply_tokens
        reply: Any = await attempt.model.ask_json(prompt, schema, role="plan", max_tokens=tokens, **attempt.options)
        with suppress(PlanloopError):
            return recipe.typed_inputs(reply["values"]) if reply["same"] else None
        return None

    try:
        values = (await ask_checked(job.model, ask, tries=1)).value
    except NoSoundReply:
        return None
    return values if values is not None and _are_borne_out(values, recipe, job) else None


def _are_borne_out(values: dict[str, JsonValue], recipe: Plan, job: PlanJob) -> bool:
    """A model may agree too readily. Each value must be the new goal's, and each figure that differs in a value."""
    goal, saved, old = job.request.goal, recipe.goal or "", recipe.defaults
    kinds = {key: each.type for key, each in recipe.inputs.items()}
    changed = [key for key in old if values[key] != old[key]]
    # A month's first day or a percentage's factor is worked out from the words, and is not among them.
    derived = [key for key in changed if kinds[key] in ("number", "date") and not _spells(saved, old[key])]
    # A file that is read as before need not be named again.
    kept = [key for key in old if key not in changed and kinds[key] != "file" and _spells(saved, old[key])]
    if not all(_spells(goal, values[key]) for key in (*changed, *kept) if key not in derived):
        return False
    # A step's prompt would still speak of the old period.
    if derived and any(spec.uses_model for step in recipe.all_steps if (spec := job.tools.get(step.tool or ""))):
        return False
    added = unfounded_figures(goal, [saved, *(text_of(values[key]) for key in changed)])
    dropped = unfounded_figures(saved, [goal, *(text_of(old[key]) for key in old if key not in kept)])
    return any(kinds[key] == "number" for key in derived) or not (added or dropped)


def _may_be_out_of_date(goal: str, recipe: Plan, values: dict[str, JsonValue]) -> bool:
    """A year that the goal lacks may have come from the day of the task, as "last month" does, or from its data."""
    fixed = [value for step in recipe.all_steps for name, value in step.args.items() if name != "expects"]
    years = _YEAR.findall("\n".join([*map(text_of, values.values()), *texts_in(fixed)]))
    return any(
        int(year) <= date.today().year + 1 and year not in goal and not _spells(goal, int(year)) for year in years
    )


def _spells(text: str, value: JsonValue) -> bool:
    if isinstance(value, str):
        return spells(text, value)
    return not unfounded_figures(text_of(value), [text])


def _has_its_files(job: PlanJob, recipe: Plan, values: dict[str, JsonValue]) -> bool:
    """What it reads is there, and it replaces no file but its own."""
    files = job.files.manifest
    for key, each in recipe.inputs.items():
        path = text_of(values.get(key))
        if each.type == "file" and not covered_by(path, files):
            return False
        if each.type == "new_file" and path != each.default and covered_by(path, files):
            return False
    return True
