"""The cheapest strategy that fits a goal, judged by code with no model call."""

import re
from contextlib import suppress

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Planned
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import escape
from planloop_contracts.validation import validate_plan
from planloop_planner import reasoned
from planloop_planner.case import Case
from planloop_planner.extraction import plan_to_extract
from planloop_planner.projects import plan_on_tests

CODE_TOOL = "write_code"
_WANTS_CODE = re.compile(
    r"\b(?:write|implement|complete|finish|define|create)\b[^.?!]{0,60}\b(?:function|class)\b", re.I
)
_IS_PYTHON = re.compile(r"\bpython\b|\bdef \w+\(", re.I)
_WANTS_MORE = re.compile(r"\.py\b|\b(?:run|execute|save) (?:it|them|that)\b", re.I)
_WANTS_AMOUNT = re.compile(r"\b(?:how (?:much|many|long|far|old|fast)|calculate|work out|what percent\w*)\b", re.I)
_NUMBER = re.compile(r"(?<![\w.-])\d[\d,.]*")
_NEEDS_CODE = re.compile(r"\b(?:python|primes?|fibonacci|digits|words|letters|characters)\b", re.I)


async def cheapest(case: Case) -> Planned:
    request = case.request
    if request.reason == "new":
        if case.known:
            with suppress(PlanloopError):
                validate_plan(case.known, {tool.name: tool for tool in request.tools}, request.inputs, case.settings)
                return Planned(plan=case.known, strategy="known")
        if _is_request_for_code(case):
            return Planned(plan=Plan(steps=[_code_step(case)]), strategy="code")
        if planned := await plan_on_tests(case) or await plan_to_extract(case):
            return planned
        if _is_word_problem(case) and reasoned.is_self_contained(situation := await case.situation()):
            step = reasoned.reasoning_step("answer", situation, {})
            return Planned(plan=Plan(steps=[step]), strategy=reasoned.TOOL)
    elif request.planned_by == "extract" and (planned := await plan_to_extract(case)):
        return planned
    return await case.planned_directly()


def _is_request_for_code(case: Case) -> bool:
    goal = case.request.goal
    fits = _WANTS_CODE.search(goal) and _IS_PYTHON.search(goal) and not _WANTS_MORE.search(goal)
    return bool(fits) and case.has_tool(CODE_TOOL) and not (case.files.manifest or case.request.inputs)


def _code_step(case: Case) -> Step:
    """The last try may miss the goal's examples, with a warning, since those are sometimes wrong."""
    request = case.request
    args: dict[str, JsonValue] = {
        "request": escape("\n".join([request.goal, *request.constraints])),
        "strict": request.replans_left > 0,
    }
    retries = 0 if case.settings.reflexion else min(max(request.replans_left - 1, 0), 100)
    return Step(id="code", tool=CODE_TOOL, args=args, retries=retries, title="Write the code")


def _is_word_problem(case: Case) -> bool:
    goal = case.request.goal
    fits = _WANTS_AMOUNT.search(goal) and len(_NUMBER.findall(goal)) > 1 and not _NEEDS_CODE.search(goal)
    return bool(fits) and case.has_tool(reasoned.TOOL) and not case.files.manifest
