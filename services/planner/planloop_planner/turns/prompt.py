"""What the model is shown at a turn: the tools, the folder, the goal, and what has been done."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from planloop_contracts.content import Content
from planloop_contracts.guidance import rule_line
from planloop_contracts.phrases import listed
from planloop_contracts.plan import Step
from planloop_contracts.references import text_of
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.checklist import undelivered
from planloop_planner.turns.prefix import DID, GOAL_LINE, TOOL, Example, prefix_of
from planloop_planner.turns.steps import brief, compact, result_of
from planloop_planner.turns.tools import Offer
from planloop_runtime.inference.profiles import Profile
from planloop_runtime.prompts import Prompt, load_prompt
from planloop_runtime.signatures import signature

_CHARACTERS_A_TOKEN = 3
_NAMED_PATHS = 8
_SHOWN_FAILURES = 3


def turn_prompt(
    job: PlanJob, look: Look, offer: Offer, profile: Profile, remarks: Sequence[str], similar: Example | None = None
) -> Prompt:
    lines = [job.request.briefing, look.text, *(TOOL + signature(tool, profile.terse) for tool in offer.ranked)]
    if similar:
        # As messages of its own, it would make a new prefix for the backend to store.
        lines.insert(0, f"An example from another folder:\n{similar.question}\nReply: {similar.reply}\n\nThis folder:")
    if engines := engines_named(job):
        lines.append(f'Engines: {", ".join(engines)}. Give a step an "engine" only where the goal says so.')
    if not profile.terse:
        lines.append(f"Today is {date.today():%A, %Y-%m-%d}.")
    lines += [*describe_goal(job, profile), *describe_progress(job, profile), *remarks]
    conditions = {*look.holds, *["no files"] * (not look.holds)}
    conditions |= {"nothing found" for result in job.request.results.values() if result.nothing}
    template = load_prompt("planloop_planner", "plan")
    situation = template.fill(situation="\n".join(filter(None, lines))).messages[-1]
    return Prompt(template.version, [*prefix_of(template, conditions, offer, profile), situation])


def engines_named(job: PlanJob) -> list[str]:
    """Where there is a choice of models, those whose name or backend the goal has."""
    engines = job.request.engines if len(job.request.engines) > 1 else []
    names = {engine.partition("/")[2]: engine for engine in engines}
    names |= {backend: backend for backend in (engine.partition("/")[0] for engine in engines)}
    return sorted({engine for name, engine in names.items() if name.casefold() in job.goal.casefold()})


def describe_goal(job: PlanJob, profile: Profile) -> list[str]:
    request, room = job.request, profile.result_tokens * _CHARACTERS_A_TOKEN
    lines = [f"Input {{{{inputs.{name}}}}} = {brief(text_of(v), room // 20)}" for name, v in request.inputs.items()]
    if request.read_only:
        lines.append(f"Never change: {', '.join(request.read_only)}")
    lines += [f"Lesson: {brief(lesson, 240)}" for lesson in job.lessons]
    lines += [job.skill] if job.skill else []
    goal = request.goal.strip()
    lines.append(f"{GOAL_LINE}{goal if len(goal) <= 2 * room else brief(goal, 2 * room)}")
    lines += map(rule_line, job.rules)
    lines += [f"Constraint: {brief(constraint, 600)}" for constraint in request.constraints]
    if request.reason == "comment" and request.plan:
        rejected = [step for step in request.plan.steps if step.id not in request.results]
        lines += [f"Rejected: {_call(step, job, room // 6)}" for step in rejected]
    return [*lines, *(f"The user adds: {brief(comment, 600)}" for comment in request.comments)]


def describe_progress(job: PlanJob, profile: Profile) -> list[str]:
    """The finished steps with their results, the latest failures, and what is still to be delivered."""
    request, room = job.request, profile.result_tokens * _CHARACTERS_A_TOKEN
    shares, lines = _shares(job, profile), []
    for step in job.finished:
        lines += [DID + _call(step, job, room // 10), _result(step.id, request.results[step.id], shares[step.id])]
        if paths := request.changed.get(step.id):
            lines.append(f"Files changed: {listed(paths, _NAMED_PATHS)}")
        lines += [f"Doubt: {brief(doubt, 300)}" for doubt in request.doubts.get(step.id, []) if not profile.terse]
    for failure in request.failures[-_SHOWN_FAILURES:]:
        lines += [f"Failed {_call(failure.step, job, room // 4)}", f"Error: {brief(failure.error.message, room // 5)}"]
        lines += [f"Lesson: {brief(failure.diagnosis, 300)}"] if failure.diagnosis else []
    if job.finished and (lacking := undelivered(job)):
        lines.append(f"Still to do: {'; '.join(lacking)}")
    return lines


def is_cut(step: Step, job: PlanJob) -> bool:
    """Whether the model is shown only the start of its result."""
    result = job.request.results[step.id]
    return bool(result.ref) or len(result.text.strip()) > _shares(job, job.model.profile)[step.id]


def _shares(job: PlanJob, profile: Profile) -> dict[str, int]:
    """Short results are shown whole, and the long ones share the room that is left."""
    lengths = {step.id: len(job.request.results[step.id].text) for step in job.finished}
    room = profile.result_tokens * _CHARACTERS_A_TOKEN
    shares: dict[str, int] = {}
    for name in sorted(lengths, key=lambda name: lengths[name]):
        shares[name] = min(lengths[name], max(room // (len(lengths) - len(shares)), 80))
        room -= shares[name]
    return shares


def _result(step_id: str, result: Content, limit: int) -> str:
    text = result.text.strip()
    if len(text) > limit or result.ref:
        size = f"{result.ref.size:,} bytes" if result.ref else f"{len(text.splitlines()):,} lines"
        text = f"{text[:limit].rpartition(chr(10))[0] or text[:limit]}\n[cut: the whole has {size}]"
    return f"{result_of(step_id)} ={chr(10) if chr(10) in text else ' '}{text or '(empty)'}"


def _call(step: Step, job: PlanJob, limit: int) -> str:
    args = {name: _with_goal(value, job) for name, value in step.args.items()}
    written = compact(args) if step.tool else step.objective or ""
    return f"{step.tool or 'objective'} {written if len(written) <= limit else brief(written, limit)}"


def _with_goal(value: Any, job: PlanJob) -> Any:
    return value.replace(job.goal_template, "{{goal}}") if isinstance(value, str) else value
