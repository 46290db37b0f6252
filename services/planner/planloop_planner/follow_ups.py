"""A goal that leans on the ones before it is first put into words that stand alone, since tools get just those."""

import re
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.references import text_of
from planloop_planner.case import Case, object_of
from planloop_planner.situation import brief
from planloop_planner.wording import read_goal
from planloop_runtime.prompts import load_prompt

_TURNS = 3
_SHORT_WORDS = 4
_LONG_CHARACTERS = 600
_LEANS = re.compile(
    r"^\W*(?:and|but|now|also|then|so|ok\w*|no|yes|what about|how about)\b"
    r"|\b(?:it|its|that|this|these|those|they|them|their|he|she|him|his|her|same|again|instead|too|else|others?"
    r"|previous|earlier|above|one|ones)\b",
    re.I,
)
_SCHEMA = object_of(request={"type": "string", "minLength": 2})


def leans_on_earlier(request: PlanRequest) -> bool:
    goal = request.goal
    # The cues are English, so other languages are always taken to.
    may_lean = _LEANS.search(goal) or len(goal.split()) <= _SHORT_WORDS or not re.search(r"\b(?:the|an?)\b", goal, re.I)
    return bool(request.earlier and not request.depth and may_lean and len(goal) <= _LONG_CHARACTERS)


async def standing_alone(case: Case) -> Case:
    """The user's own words stay where the model's lose a figure or a file, or would have other files written."""
    request = case.request
    if not leans_on_earlier(request) or (request.plan and not request.planned_by):
        return case
    lines = [
        line
        for turn in request.earlier[-_TURNS:]
        for line in (f"User: {brief(turn.goal, 300)}", f"Reply: {brief(turn.answer or '(none)', 200)}")
    ]
    prompt = load_prompt(__package__, "follow_up").fill(earlier="\n".join(lines), goal=request.goal.strip())
    try:
        reply = await case.model.ask_json(prompt, _SCHEMA, role="plan", max_tokens=250)
    except PlanloopError as error:
        if error.code != "bad_output":
            raise
        return case
    assert isinstance(reply, dict)
    goal = text_of(reply["request"]).strip()
    old, new = (read_goal(text, case.files.manifest) for text in (request.goal, goal))
    keeps = all(word in goal for word in (*re.findall(r"\d+", request.goal), *old.missing))
    keeps = keeps and {*old.named, *old.targets} <= {*new.named, *new.targets} and new.missing == old.missing
    writes_alike = new.targets == old.targets if old.targets or not old.may_write else True
    if not (goal and keeps and writes_alike):
        return case
    return replace(case, request=request.model_copy(update={"goal": goal}))
