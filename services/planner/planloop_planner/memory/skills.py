"""Lists the task's skills to the model by name and description, and loads the one that it chooses."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

from planloop_contracts.base import PlanloopError
from planloop_contracts.guidance import READ_SKILL, RUN_SKILL, SKILL_FILE, SKILLS_FOLDER, files_of_skill
from planloop_contracts.phrases import clipped
from planloop_contracts.plan import Plan, parse_plan
from planloop_contracts.schemas import object_of
from planloop_contracts.tools import ToolSpec
from planloop_memory.skills import RECIPE_FILE, Skill, parse_skill
from planloop_planner.job import PlanJob
from planloop_planner.turns.steps import brief
from planloop_runtime.documents import parse_document
from planloop_runtime.inference.checked import NoSoundReply, Try, ask_checked
from planloop_runtime.inference.client import Model
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_runtime.prompts import load_prompt
from planloop_workspace.text import decode

_NONE = "(none)"
_SHORT_DESCRIPTION, _JUDGED_GOAL = 200, 600
_CHARACTERS_A_TOKEN = 3
_NAMED_FILES = 12


async def skills_of(job: PlanJob, warn: Callable[[str], None]) -> dict[str, Skill]:
    skills = {}
    for path, entry in sorted(job.request.guidance_files.items()):
        name, _, inside = path.removeprefix(SKILLS_FOLDER).partition("/")
        if path.startswith(SKILLS_FOLDER) and inside == SKILL_FILE:
            data = await job.files.read_entry(entry)
            try:
                skills[name] = replace(parse_skill(data, name), name=name)
            except PlanloopError as error:
                warn(f"The skill {name} was left out: {error.message}")
    return skills


def has_recipe(job: PlanJob, skill: str) -> bool:
    return f"{SKILLS_FOLDER}{skill}/{RECIPE_FILE}" in job.request.guidance_files


async def recipe_in(job: PlanJob, skill: str, warn: Callable[[str], None]) -> Plan | None:
    data = await job.files.read_entry(files_of_skill(job.request.guidance_files, skill)[RECIPE_FILE])
    try:
        recipe = parse_plan(parse_document(decode(data, RECIPE_FILE), RECIPE_FILE))
        # A workspace may come from anyone, and no model's plan can set these.
        if any(step.engine or step.folders for step in recipe.all_steps):
            raise PlanloopError("invalid_plan", "its recipe names an engine or a node's folder; run it with --plan")
        return recipe
    except PlanloopError as error:
        warn(f"The skill {skill} was left out: {error.message}")
        return None


async def choose_skill(goal: str, skills: Mapping[str, Skill], model: Model) -> str | None:
    if not skills:
        return None
    listed = _listed(goal, skills, model)
    prompt = load_prompt(__package__, "pick_skill").fill(
        skills="\n".join(listed.values()), goal=brief(goal, _JUDGED_GOAL)
    )
    schema = object_of(job={"type": "string", "maxLength": 80}, skill={"enum": [*listed, _NONE]})

    async def ask(attempt: Try) -> str | None:
        reply = await attempt.model.ask_json(prompt, schema, role="judge", max_tokens=120, **attempt.options)
        assert isinstance(reply, dict)
        return None if reply["skill"] == _NONE else str(reply["skill"])

    with suppress(NoSoundReply):
        return (await ask_checked(model, ask, tries=2)).value
    return None


def _listed(goal: str, skills: Mapping[str, Skill], model: Model) -> dict[str, str]:
    """A line for as many as the budget allows: those that the goal names, and then by the words that they share."""
    # It loads numpy, which a planner that meets no skill can do without.
    from planloop_runtime.search.ranking import rank

    names = list(skills)
    ranked = [names[place] for place, _ in rank(goal, [f"{name} {skills[name].description}" for name in names])]
    ranked.sort(key=lambda name: name not in goal.lower())
    lines = {name: f"{name}: {skills[name].description}" for name in ranked}
    if model.profile.terse:
        lines = {name: clipped(line, _SHORT_DESCRIPTION) for name, line in lines.items()}
    totals = accumulate(map(estimate_tokens, lines.values()))
    fitting = sum(total <= model.profile.look_tokens * 3 // 4 for total in totals)
    return {name: lines[name] for name in sorted(ranked[: max(fitting, 1)])}


def with_skill(job: PlanJob, skill: Skill) -> PlanJob:
    """Its instructions go into the prompt, and the tools that read and run its files are offered."""
    others = [name for name in files_of_skill(job.request.guidance_files, skill.name) if name != SKILL_FILE]
    scripts = [name for name in others if name.startswith("scripts/") or name.endswith((".py", ".sh", ".js"))]
    room = job.model.profile.result_tokens * _CHARACTERS_A_TOKEN
    lines = [f"Follow the skill {skill.name}:", clipped(skill.instructions or skill.description, room)]
    # Given a tool for reading that it has no use for, a small model tries it on the user's files.
    has_more_to_read = others != scripts or len(skill.instructions) > room
    tools = [RUN_SKILL] * bool(scripts) + [READ_SKILL] * has_more_to_read
    if others:
        named = sorted(others, key=lambda name: (name not in skill.instructions, name not in scripts))[:_NAMED_FILES]
        lines.append(f"Its files, for {' and '.join(tools)} only: {', '.join(named)}")

    def offered(tool: ToolSpec) -> ToolSpec:
        if tool.name not in tools:
            return tool
        arguments = tool.arguments | {"skill": {"type": "string", "enum": [skill.name]}}
        guide = tool.guide.model_copy(update={"listing": "ranked"})
        return tool.model_copy(update={"guide": guide, "parameters": tool.parameters | {"properties": arguments}})

    return replace(job.with_request(tools=list(map(offered, job.request.tools))), skill="\n".join(lines))
