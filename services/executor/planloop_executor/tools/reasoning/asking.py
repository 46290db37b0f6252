"""Gives the reasoning library its `ask`: a step's model, with this package's prompts."""

from contextlib import suppress
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import ChatMessage
from planloop_reasoning.asking import Ask, Request, Response
from planloop_runtime.inference.parse import json_in, without_reasoning
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_runtime.prompts import Prompt, load_prompt
from planloop_runtime.worker.context import StepContext

_SAMPLING_TEMPERATURE = 0.7
_SEEDS_PER_ATTEMPT = 1000


class _CutShort(Exception):
    pass


def asker(step: StepContext) -> Ask:
    """Each further attempt at the step draws new samples, or a retry would repeat the failure."""

    async def ask(request: Request) -> Response:
        written = ""

        def watch(piece: str) -> None:
            nonlocal written
            written += piece
            if request.cut_short and request.cut_short(without_reasoning(written)):
                raise _CutShort

        seed = (step.attempt - 1) * _SEEDS_PER_ATTEMPT + request.sample
        model = step.model.stronger if request.escalated and step.model.stronger else step.model
        try:
            reply = await model.ask(
                _prompt(request),
                role=request.role,
                on_text=watch,
                max_tokens=request.max_tokens,
                thinking_tokens=request.thinking_tokens,
                json_schema=request.schema,
                stop=list(request.stop),
                temperature=_SAMPLING_TEMPERATURE if seed else 0.0,
                seed=seed,
            )
        except _CutShort:
            return Response(without_reasoning(written), estimate_tokens(written), truncated=True)
        except PlanloopError as error:
            if error.code != "bad_output":
                raise
            return Response(tokens=estimate_tokens(written))
        response = Response(reply.text, reply.reply_tokens or estimate_tokens(reply.text), reply.truncated)
        if request.schema and not reply.truncated:
            with suppress(PlanloopError):
                return replace(response, value=json_in(reply.text, request.schema))
        return response

    return ask


def _prompt(request: Request) -> Prompt:
    template = load_prompt(__package__, f"reason_{request.prompt}")
    prompt = template.fill(**request.blanks)
    *prefix, question = prompt.messages
    for asked, answered in request.examples:
        prefix += [template.fill(question=asked).messages[-1], ChatMessage(role="assistant", content=answered)]
    return replace(prompt, messages=[*prefix, question])
