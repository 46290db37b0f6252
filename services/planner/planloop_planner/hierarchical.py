"""Hierarchical plans: independent parts run side by side as child tasks, each with its own plan, and are merged."""

from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Planned
from planloop_contracts.plan import MERGE, Plan, Step
from planloop_contracts.references import escape, text_of
from planloop_planner.case import Case, object_of
from planloop_planner.draft import fresh_id, result_of
from planloop_planner.situation import Situation, brief
from planloop_planner.wording import key_words
from planloop_runtime.prompts import load_prompt

NAME = "hierarchical"
_MAX_PARTS = 6
_SCHEMA = object_of(parts={"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": _MAX_PARTS})


async def split(case: Case) -> Planned:
    situation = await case.situation()
    told = "\n".join([situation.describe(), *(f"Change it so: {brief(said, 600)}" for said in case.request.comments)])
    parts = await case.ask_until_sound(load_prompt(__package__, "split"), told, lambda: _SCHEMA, _parts_in)
    parts = [_with_fitting_text(part, situation) for part in parts]
    targets = situation.wording.targets
    # One file is written from the merged results. Several are left to the parts that name them.
    target = targets[0] if situation.wording.must_write and len(targets) == 1 else None
    if target:
        parts = [part for part in parts if target not in part]
    if len(parts) < 2 or any(sum(path in part for part in parts) != 1 for path in targets if not target):
        warning = "The goal was not split into independent parts, so it has one plan."
        return Planned(plan=await case.direct_plan(), strategy="direct", warnings=[warning])
    return Planned(plan=_merged(parts, target, case, situation), strategy=NAME)


def _parts_in(reply: dict[str, Any]) -> list[str]:
    parts = reply.get("parts")
    if not isinstance(parts, list) or not 1 <= len(parts) <= _MAX_PARTS:
        raise PlanloopError("bad_output", f"it needs a list of 1 to {_MAX_PARTS} parts")
    return list(dict.fromkeys(text for part in parts if (text := text_of(part).strip())))


def _with_fitting_text(part: str, situation: Situation) -> str:
    """The model sees only the texts' names, so where the goal names none, it guesses."""
    texts = [text for text in situation.survey.texts if text.path not in situation.wording.named]
    guessed = [text for text in texts if text.path in part]
    if len(guessed) != 1:
        return part
    wanted = key_words(part.replace(guessed[0].path, ""))
    return part.replace(guessed[0].path, max([*guessed, *texts], key=lambda text: len(text.words & wanted)).path)


def _merged(parts: list[str], target: str | None, case: Case, situation: Situation) -> Plan:
    steps, material = list(case.finished), []
    for number, part in enumerate(parts, 1):
        # A child has no inputs of its own, so it is told them as the goal is.
        objective = escape(part) + situation.inputs_template
        if not (step := next((done for done in steps if done.objective == objective), None)):
            steps.append(step := Step(id=fresh_id(f"part{number}", [s.id for s in steps]), objective=objective))
        material.append(f'Result of "{escape(part)}":\n{result_of(step.id)}')
    return merged_results(steps, material, target, situation)


def merged_results(steps: list[Step], material: list[str], target: str | None, situation: Situation) -> Plan:
    """Adds the steps that answer the goal from the parts' results, and save that as `target`."""
    prompt = "\n\n".join([*material, situation.goal_template])
    if target is None:
        return Plan(steps=steps, merge=Step(id=MERGE, tool="ask", args={"prompt": prompt}, title="Merge the results"))
    text, save = (fresh_id(name, [step.id for step in steps]) for name in ("text", "save"))
    prompt += f"\nReply with only the text of {escape(target)}."
    steps.append(Step(id=text, tool="ask", args={"prompt": prompt}, title="Merge the results"))
    saved = {"path": escape(target), "text": result_of(text)}
    steps.append(Step(id=save, tool="write_file", args={**saved}, title=f"Save {target}"))
    return Plan(steps=steps, merge=Step(id=MERGE, tool="echo", args={"text": result_of(text)}))
