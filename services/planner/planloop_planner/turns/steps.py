"""Makes the model's steps into steps that a plan can hold. Their tools, arguments and order stay as written."""

import json
from collections.abc import Callable, Collection, Iterable
from itertools import count

from pydantic import JsonValue

from planloop_contracts.plan import MERGE, Step, parse_plan
from planloop_contracts.references import INPUTS, ITEM, SECRETS, Reference, escape, parse
from planloop_contracts.tools import ToolSpec
from planloop_planner.job import PlanJob

GOAL = "goal"
"""The model writes `{{goal}}`, and so need not copy the goal out."""
_RESERVED = (GOAL, INPUTS, ITEM, MERGE, SECRETS)


def read_steps(written: JsonValue, job: PlanJob) -> list[Step]:
    """Gives each an id of its own, and the earlier steps whose effects it must come after."""
    earlier = kept_steps(job)
    ids = {step.id: step.id for step in earlier}
    steps: list[Step] = []

    def resolve(reference: Reference) -> str:
        if reference.root in ids and reference.root not in (GOAL, INPUTS, SECRETS):
            return str(Reference(ids[reference.root], reference.fields))
        if reference == Reference(GOAL):
            return job.goal_template
        is_quoted = str(reference) in job.goal.replace(" ", "") and reference.root not in (INPUTS, SECRETS)
        return escape(str(reference)) if is_quoted else str(reference)

    for step in parse_plan({"steps": written}).steps:
        before = [*earlier, *steps]
        step = rewrite(step, resolve)
        needs = [*(ids.get(need, need) for need in step.needs), *_last_to_act(before, job)]
        ids[step.id] = fresh_id(step.id, [*_RESERVED, *(each.id for each in before)])
        steps.append(step.model_copy(update={"id": ids[step.id], "needs": list(dict.fromkeys(needs))}))
    return steps


def kept_steps(job: PlanJob) -> list[Step]:
    """The steps that come before this turn's in the next version of the plan."""
    plan = job.request.plan
    return plan.steps if plan and job.request.reason == "continue" else job.finished


def code_step(job: PlanJob, tool: str, title: str, **texts: str) -> Step:
    """A step that the loop itself adds. It comes after all others, and its arguments are plain text."""
    earlier = kept_steps(job)
    args: dict[str, JsonValue] = {name: escape(text) for name, text in texts.items()}
    step_id = fresh_id(tool, [step.id for step in earlier])
    return Step(id=step_id, tool=tool, args=args, title=title, needs=_last_to_act(earlier, job))


def _last_to_act(steps: list[Step], job: PlanJob) -> list[str]:
    """A step sees only the files of the steps that it needs, and a model expects its steps to run in order."""
    acting = [step for step in steps if has_effects(step, job)]
    followed = {name for step in acting for name in (*step.needs, *step.steps_read())}
    return [step.id for step in acting if step.id not in followed]


def has_effects(step: Step, job: PlanJob) -> bool:
    spec = job.tools.get(step.tool or "")
    return spec is None or acts(spec)


def acts(tool: ToolSpec) -> bool:
    """Whether it may change files, or something outside."""
    return tool.effects != "none" and not tool.only_reads


def rests_on_nothing(steps: Iterable[Step], job: PlanJob) -> bool:
    """Whether the folder has files, and yet no step reads one or gets anything from elsewhere."""

    def has_a_source(step: Step) -> bool:
        if (spec := job.tools.get(step.tool or "")) is None or spec.effects == "outside" or spec.sandboxed:
            return True
        return spec.uses_files and bool(spec.guide.reads or not spec.guide.writes)

    has_files = bool(job.files.manifest.keys() - job.changed)
    return has_files and not job.request.inputs and not any(map(has_a_source, steps))


def answers_the_goal(step: Step, job: PlanJob) -> bool:
    """Whether it is handed the whole goal, and gives what a person would want as the answer."""
    spec = job.tools.get(step.tool or "")
    return bool(spec and spec.guide.prose) and any(job.goal_template in str(value) for value in step.args.values())


def paths_in(step: Step, arguments: Iterable[str]) -> list[str]:
    """The paths that these arguments spell out. One that comes from a result is not known yet."""
    values = (step.args.get(name) for name in arguments)
    texts = (each for value in values for each in (value if isinstance(value, list) else [value]))
    parsed = (parse(text) for text in texts if isinstance(text, str))
    return [parts[0] for parts in parsed if len(parts) == 1 and isinstance(parts[0], str)]


def rewrite(step: Step, replace: Callable[[Reference], str]) -> Step:
    """The step with each of its references replaced by a piece of template."""

    def visit(value: JsonValue) -> JsonValue:
        if isinstance(value, list):
            return [visit(inner) for inner in value]
        if isinstance(value, dict):
            return {key: visit(inner) for key, inner in value.items()}
        if isinstance(value, str):
            return "".join(escape(part) if isinstance(part, str) else replace(part) for part in parse(value))
        return value

    return step.model_copy(update={name: visit(getattr(step, name)) for name in ("args", "objective", "for_each")})


def result_of(step_id: str) -> str:
    return str(Reference(step_id))


def fresh_id(wanted: str, taken: Collection[str]) -> str:
    numbered = (f"{wanted[:60]}{number}" for number in count(2))
    return wanted if wanted not in taken else next(name for name in numbered if name not in taken)


def brief(text: str, limit: int) -> str:
    """On one line, and with a mark in place of the middle of a long one."""
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit // 2]} [...] {line[-limit // 2 :]}"


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
