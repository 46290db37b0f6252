"""A turn as native tool calls: each call is a step, and one more function takes the other forms of reply."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import get_args

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import ToolDefinition
from planloop_contracts.schemas import object_of
from planloop_contracts.tools import ToolSpec
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.prompt import turn_prompt
from planloop_planner.turns.replies import Form
from planloop_planner.turns.steps import kept_steps
from planloop_planner.turns.tools import Offer
from planloop_runtime.inference.checked import Try
from planloop_runtime.inference.client import Reply
from planloop_runtime.inference.parse import is_json
from planloop_runtime.inference.tagged_calls import calls_in

_REPLY = "planloop_reply"


async def ask_for_calls(
    attempt: Try,
    job: PlanJob,
    look: Look,
    offer: Offer,
    tools: Sequence[ToolSpec],
    forms: Collection[Form],
    remarks: Sequence[str],
) -> Reply:
    """Returns the reply as the JSON object that it stands for."""
    profile = attempt.model.profile
    numbers = (step.id.removeprefix("s") for step in kept_steps(job))
    first = 1 + max((int(number) for number in numbers if number.isdecimal()), default=0)
    definitions = [
        ToolDefinition(name=tool.name, description=tool.description, parameters=tool.parameters)
        for tool in (tools if "steps" in forms else ())
    ]
    how = (
        f"Do not write the JSON object. Call the tools for steps, which get the ids s{first}, s{first + 1} and so on. "
        f"For any other reply, call {_REPLY} alone."
    )
    # The server shows the tools, and the examples are of JSON.
    bare, unaided = replace(offer, standing=[], ranked=[]), replace(profile, aids=profile.aids - {"examples"})
    reply = await attempt.model.ask(
        turn_prompt(job, look, bare, unaided, [*remarks, how]),
        role="plan",
        tools=[*definitions, _reply_function(forms)],
        max_tokens=profile.reply_tokens,
        thinking_tokens=profile.thinking_tokens,
        **attempt.options,
    )
    if reply.truncated or is_json(reply.text) or not (calls := calls_in(reply.text, {_REPLY, *job.tools})):
        return reply
    if not all(call.name for call in calls):
        raise PlanloopError("bad_output", "a tool call is not valid JSON")
    acting = (call for call in calls if call.name != _REPLY)
    steps = [{"id": f"s{n}", "tool": call.name, "args": _given(call.arguments)} for n, call in enumerate(acting, first)]
    return replace(reply, text=json.dumps({"steps": steps} if steps else calls[0].arguments))


def _given(arguments: JsonValue) -> JsonValue:
    """In a tool call, null is how many models leave an argument out."""
    if not isinstance(arguments, dict):
        return arguments
    return {name: value for name, value in arguments.items() if value is not None}


def _reply_function(forms: Collection[Form]) -> ToolDefinition:
    texts = {str(form): {"type": "string"} for form in get_args(Form) if form in forms and form != "steps"}
    left = {"left": {"type": "array", "items": {"type": "string"}}} if "answer" in forms else {}
    description = f"Replies without running a step. Give exactly one of: {', '.join(texts)}."
    return ToolDefinition(name=_REPLY, description=description, parameters=object_of([], **texts, **left))
