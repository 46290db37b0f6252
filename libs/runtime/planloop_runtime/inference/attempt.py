"""One call to one model: sent, judged and recorded."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opentelemetry.trace import Span, SpanKind

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import CallRecord, CallSummary, Completion, Generation, ModelCall
from planloop_runtime import telemetry
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus.connection import Bus
from planloop_runtime.inference.parse import is_json, json_values, without_reasoning
from planloop_runtime.inference.routing import Choice
from planloop_runtime.inference.stream import Patience, ReplyStream
from planloop_runtime.inference.tagged_calls import from_tagged_calls

OnText = Callable[[str], None]


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool = False
    """It stopped at the token limit."""
    prompt_tokens: int = 0
    reply_tokens: int = 0


class Attempt:
    def __init__(self, bus: Bus, choice: Choice, call: ModelCall, prompt_version: str) -> None:
        self.tokens = 0
        self._bus = bus
        self._choice = choice
        self._call = call
        self._prompt_version = prompt_version

    async def run(self, clock: Allowance, patience: Patience | None, on_text: OnText | None) -> Reply:
        candidate, generation = self._choice.candidate, self._call.generation
        attributes: telemetry.Attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": candidate.member.backend,
            "gen_ai.request.model": candidate.model.name,
            "gen_ai.request.max_tokens": generation.max_tokens,
            "gen_ai.request.temperature": generation.temperature,
            "gen_ai.output.type": "text" if generation.json_schema is None else "json",
        }
        with telemetry.span(f"chat {candidate.model.name}", attributes=attributes, kind=SpanKind.CLIENT) as span:
            call = self._call.model_copy(update={"traceparent": telemetry.current_traceparent()})
            stream = ReplyStream(self._bus, candidate.member.id, call, patience, on_text)
            outcome = "cancelled"
            try:
                done = await stream.receive(clock)
                _describe(span, generation, stream.text, done)
                text = _answer_in(stream.text, done, generation.json_schema)
                # The caller says what is wrong with it, since only the caller can ask for better.
                outcome = "ok" if generation.json_schema is None or [*json_values(text)] else "bad_output"
                return Reply(text, done.finish_reason == "length", done.prompt_tokens, done.reply_tokens)
            except PlanloopError as error:
                outcome = error.code
                telemetry.mark_failed(span, error.problem)
                raise
            finally:
                with clock.paused():
                    await self._record(stream, outcome)

    async def _record(self, stream: ReplyStream, outcome: str) -> None:
        call, candidate = self._call, self._choice.candidate
        done = stream.completion or Completion(model=call.model, finish_reason="stop")
        self.tokens = done.prompt_tokens + done.reply_tokens
        summary = CallSummary(
            call_id=call.id,
            step_id=call.step_id,
            role=call.role,
            backend=candidate.member.backend or "",
            executor=candidate.key[0],
            model=done.model,
            reason=self._choice.reason,
            prompt_version=self._prompt_version,
            prompt_tokens=done.prompt_tokens,
            reply_tokens=done.reply_tokens,
            seconds=stream.seconds,
            cost=self.tokens * candidate.model.price_per_million_tokens / 1e6,
            outcome=outcome,
        )
        record = CallRecord(task_id=call.task_id, summary=summary, messages=call.generation.messages, reply=stream.text)
        await self._bus.request(endpoints.RECORD_CALL, record)


def _describe(span: Span, generation: Generation, written: str, done: Completion) -> None:
    def message(role: str, text: str) -> dict[str, Any]:
        return {"role": role, "parts": [{"type": "text", "content": text}]}

    span.set_attribute("gen_ai.response.model", done.model)
    span.set_attribute("gen_ai.response.finish_reasons", [done.finish_reason])
    span.set_attribute("gen_ai.usage.input_tokens", done.prompt_tokens)
    span.set_attribute("gen_ai.usage.output_tokens", done.reply_tokens)
    if telemetry.captures_content():
        asked = [message(each.role, each.content) for each in generation.messages]
        answered = [message("assistant", written) | {"finish_reason": done.finish_reason}]
        span.set_attributes(
            {"gen_ai.input.messages": json.dumps(asked), "gen_ai.output.messages": json.dumps(answered)}
        )


def _answer_in(written: str, done: Completion, schema: dict[str, Any] | None) -> str:
    if schema is not None and is_json(written):
        return written.strip()
    if not (text := without_reasoning(written).rstrip()):
        if done.finish_reason == "length" and written.strip():
            raise PlanloopError("reasoning_only", "the model spent all of its tokens on reasoning, and gave no answer")
        raise PlanloopError("model_unavailable", "the model gave an empty reply")
    calls = from_tagged_calls(text, schema) if schema is not None and not is_json(text) else None
    return text if calls is None else json.dumps(calls, ensure_ascii=False)
