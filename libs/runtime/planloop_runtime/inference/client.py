"""The model client. Every call goes through here, over the bus, and leaves a record in the ledger."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from opentelemetry.trace import SpanKind
from pydantic import JsonValue

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.fleet import Heartbeat, models_for
from planloop_contracts.inference import CallRecord, CallSummary, Generation, ModelCall, ModelInfo, Role
from planloop_contracts.jobs import Assignment
from planloop_contracts.plan import Engine
from planloop_runtime import telemetry
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus.connection import Bus
from planloop_runtime.fleet import Fleet
from planloop_runtime.inference.parse import json_in, without_reasoning
from planloop_runtime.inference.stream import ReplyStream
from planloop_runtime.prompts import Prompt
from planloop_runtime.settings import Settings

OnText = Callable[[str], None]
DEFAULT_CONTEXT_TOKENS = 8192
_PAUSES_BETWEEN_TRIES = (0.3, 1.0)


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool = False
    """It stopped at the token limit."""


Send = Callable[[Generation, Role, str, OnText | None], Awaitable[Reply]]
"""Takes a generation, its role, its prompt's version and where its text streams to."""


@dataclass(frozen=True)
class Model:
    """The models that one job may call."""

    send: Send
    available: bool = True
    context_tokens: int = DEFAULT_CONTEXT_TOKENS

    async def ask(
        self, prompt: Prompt, *, role: Role = "execute", on_text: OnText | None = None, **options: Any
    ) -> Reply:
        """`options` are the fields of a Generation."""
        return await self.send(Generation(messages=prompt.messages, **options), role, prompt.version, on_text)

    async def ask_json(
        self, prompt: Prompt, schema: dict[str, Any], *, role: Role = "execute", **options: Any
    ) -> JsonValue:
        """Checks the reply itself, since a server may ignore the schema. A reply that fails is `bad_output`."""
        reply = await self.ask(prompt, role=role, json_schema=schema, **options)
        if reply.truncated:
            raise PlanloopError("bad_output", "the model's reply was cut off at its token limit")
        return json_in(reply.text, schema)


class ModelClient:
    def __init__(self, bus: Bus, fleet: Fleet, settings: Settings) -> None:
        self.bus = bus
        self.fleet = fleet
        self.settings = settings

    def for_job(self, assignment: Assignment, clock: Allowance) -> Model:
        calls = _JobCalls(self, assignment, clock)
        first = next((model for _, model in calls.candidates()), None)
        return Model(calls.send, first is not None, (first and first.context_tokens) or DEFAULT_CONTEXT_TOKENS)


class _JobCalls:
    def __init__(self, client: ModelClient, assignment: Assignment, clock: Allowance) -> None:
        self._client = client
        self._job = assignment.job
        self._terms = assignment.terms
        self._clock = clock
        self._tokens_left = assignment.terms.tokens_left
        self._background = assignment.job.kind == "evaluate"

    def candidates(self) -> list[tuple[Heartbeat, ModelInfo]]:
        """Cheapest tier first, then the least busy executor."""
        tiers = self._terms.reach.tiers
        found = models_for(self._client.fleet.members.values(), Engine.named(self._terms.engine), self._terms.reach)
        if self._background:
            found = [(m, model) for m, model in found if m.inference and m.inference.loaded and not m.model_calls]
        return sorted(found, key=lambda pair: (tiers.index(pair[1].tier), pair[0].model_calls, pair[0].service))

    async def send(self, generation: Generation, role: Role, prompt_version: str, on_text: OnText | None) -> Reply:
        tried: list[str] = []
        failure = PlanloopError("model_unavailable", "no model is available")
        for pause in (0.0, *(() if self._background else _PAUSES_BETWEEN_TRIES)):
            with self._clock.paused():
                await asyncio.sleep(pause)
            if candidates := sorted(self.candidates(), key=lambda pair: tried.count(pair[0].id)):
                executor, model = candidates[0]
                tried.append(executor.id)
                try:
                    return await self._call(executor, model, generation, role, prompt_version, on_text)
                except PlanloopError as error:
                    if error.code != "model_unavailable":
                        raise
                    failure = error
        raise failure

    async def _call(
        self,
        executor: Heartbeat,
        model: ModelInfo,
        generation: Generation,
        role: Role,
        prompt_version: str,
        on_text: OnText | None,
    ) -> Reply:
        if self._tokens_left is not None:
            if self._tokens_left <= 0:
                raise PlanloopError("budget_exceeded", "the task has used its budget of tokens")
            generation = generation.model_copy(update={"max_tokens": min(generation.max_tokens, self._tokens_left)})
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": executor.backend,
            "gen_ai.request.model": model.name,
            "gen_ai.request.max_tokens": generation.max_tokens,
        }
        with telemetry.span(f"chat {model.name}", attributes=attributes, kind=SpanKind.CLIENT) as span:
            call = ModelCall(
                id=uuid4().hex,
                task_id=self._job.task_id,
                step_id=self._job.step_id,
                role=role,
                model=model.name,
                generation=generation.model_copy(update={"priority": self._terms.priority}),
                background=self._background,
                seconds=self._client.settings.model_call_seconds,
                traceparent=telemetry.current_traceparent(),
            )
            stream = ReplyStream(self._client.bus, executor.id, call, on_text)
            outcome = "cancelled"
            try:
                completion = await stream.receive(self._clock)
                if not (text := without_reasoning(stream.text).rstrip()):
                    spent = completion.finish_reason == "length"
                    cause = "spent all of its tokens without giving an answer" if spent else "gave an empty reply"
                    raise PlanloopError("bad_output", f"the model {cause}")
                outcome = "ok"
                span.set_attribute("gen_ai.usage.input_tokens", completion.prompt_tokens)
                span.set_attribute("gen_ai.usage.output_tokens", completion.reply_tokens)
                return Reply(text, truncated=completion.finish_reason == "length")
            except PlanloopError as error:
                outcome = error.code
                telemetry.mark_failed(span, error.problem)
                raise
            finally:
                await self._record(stream, executor, model, prompt_version, outcome)

    async def _record(
        self, stream: ReplyStream, executor: Heartbeat, model: ModelInfo, prompt_version: str, outcome: str
    ) -> None:
        call, done = stream.call, stream.completion
        prompt_tokens, reply_tokens = (done.prompt_tokens, done.reply_tokens) if done else (0, 0)
        if self._tokens_left is not None:
            self._tokens_left -= prompt_tokens + reply_tokens
        summary = CallSummary(
            call_id=call.id,
            step_id=call.step_id,
            role=call.role,
            backend=executor.backend or "",
            model=done.model if done else model.name,
            prompt_version=prompt_version,
            prompt_tokens=prompt_tokens,
            reply_tokens=reply_tokens,
            seconds=stream.seconds,
            cost=(prompt_tokens + reply_tokens) * model.price_per_million_tokens / 1e6,
            outcome=outcome,
        )
        record = CallRecord(task_id=call.task_id, summary=summary, messages=call.generation.messages, reply=stream.text)
        with self._clock.paused():
            await self._client.bus.request(endpoints.RECORD_CALL, record)
