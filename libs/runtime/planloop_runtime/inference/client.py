"""The model client. Every call goes through here, over the bus, and leaves a record in the ledger."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Nothing
from planloop_contracts.inference import UNASKED_THINKING_TOKENS, Generation, ModelCall, Role
from planloop_contracts.jobs import Assignment, ModelTerms, ReviewRequest
from planloop_contracts.outcomes import GET_OUTCOMES, ModelOutcomes
from planloop_contracts.plan import Engine
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus.connection import Bus
from planloop_runtime.fleet import Fleet
from planloop_runtime.inference.attempt import Attempt
from planloop_runtime.inference.attempt import OnText as OnText
from planloop_runtime.inference.attempt import Reply as Reply
from planloop_runtime.inference.breaker import TRANSIENT, Breaker
from planloop_runtime.inference.failover import Failover
from planloop_runtime.inference.parse import json_in
from planloop_runtime.inference.profiles import SMALL, Profile, has_large_size, profile_for
from planloop_runtime.inference.ranking import Candidate
from planloop_runtime.inference.routing import Choice, Routing, candidates_among
from planloop_runtime.inference.stream import Patience
from planloop_runtime.inference.tagged_calls import with_tools_in_prompt
from planloop_runtime.inference.tokens import estimate_prompt
from planloop_runtime.prompts import Prompt
from planloop_runtime.settings import Settings

DEFAULT_CONTEXT_TOKENS = 8192
_OUTCOMES_KEEP_SECONDS = 1.0
_PAUSE_BEFORE_GIVING_BACK_SECONDS = 1.0
"""The ledger offers the job again at once, and would use up its attempts before a dead executor is missed."""
_SHORTEST_REPLY = 256
_TOKENS_READ_IN_A_SILENCE = 300
"""What a slow machine reads of a prompt in `model_silence_seconds`."""
_READ_WHILE_ONE_IS_WRITTEN = 3
_GROUNDS = r"[^:\n]{1,60}: "
_GROUNDS_TOKENS = 24

Word = TypeVar("Word", bound=str)

Send = Callable[[Generation, Role, str, OnText | None], Awaitable[Reply]]
"""Takes a generation, its role, its prompt's version and where its text streams to."""


@dataclass(frozen=True)
class Model:
    """The models that one job may call."""

    send: Send
    available: bool = True
    context_tokens: int = DEFAULT_CONTEXT_TOKENS
    profile: Profile = SMALL
    stronger: "Model | None" = None
    """A better model that the task may use, for when this one is stuck."""
    name: str = ""
    """Of the model that calls go to first."""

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

    async def choose(self, prompt: Prompt, choices: Collection[Word], role: Role = "judge") -> Word | None:
        """None where the reply is none of them, since a server may ignore the pattern."""
        return _among(choices, await self._ask_closed(prompt, "", choices, role))

    async def choose_on_grounds(self, prompt: Prompt, choices: Collection[Word]) -> tuple[str, Word | None]:
        """The few words that the model gives before a colon, and its choice after it."""
        grounds, _, said = (await self._ask_closed(prompt, _GROUNDS, choices, "judge")).rpartition(":")
        return grounds.strip(), _among(choices, said)

    async def _ask_closed(self, prompt: Prompt, lead: str, choices: Collection[str], role: Role) -> str:
        # No token is shorter than a byte.
        tokens = max(len(each.encode()) for each in choices) + _GROUNDS_TOKENS * bool(lead)
        pattern = f"{lead}({'|'.join(map(re.escape, choices))})"
        return (await self.ask(prompt, role=role, max_tokens=tokens, pattern=pattern)).text


def _among(choices: Collection[Word], said: str) -> Word | None:
    alike = [each for each in choices if each.casefold() == said.strip().removesuffix(".").casefold()]
    return min(alike, key=lambda each: each != said.strip(), default=None)


class ModelClient:
    def __init__(self, bus: Bus, fleet: Fleet, settings: Settings) -> None:
        self.bus = bus
        self.settings = settings
        self.own_calls: Counter[str] = Counter()
        self.reasoners: set[tuple[str, str]] = set()
        """The models that were seen to think unasked, and so get tokens for it in every call."""
        self._fleet = fleet
        self._outcomes: list[ModelOutcomes] = []
        self._fresh_until = 0.0
        self._fetching = asyncio.Lock()

    def for_job(self, assignment: Assignment, clock: Allowance) -> Model:
        calls = _JobCalls(self, assignment, clock)
        role: Role = "plan" if assignment.job.kind == "plan" else "execute"
        if not (usual := [choice.candidate for choice in calls.choices(role)]):
            return Model(calls.send, available=False)
        window = _widest_window(usual)
        model = Model(
            calls.send, True, window, profile_for(usual[0], role, window, self.settings), name=usual[0].model.name
        )
        if (best := calls.choices(role, escalated=True)[0].candidate).key == usual[0].key:
            return model
        profile = profile_for(best, role, _window(best), self.settings)
        send = partial(calls.send, escalated=True)
        return replace(model, stronger=Model(send, True, _window(best), profile, name=best.model.name))

    def routing(self, terms: ModelTerms) -> Routing:
        members, engine = self._fleet.members.values(), Engine.named(terms.engine)
        candidates = candidates_among(members, engine, terms.reach, self._outcomes, self.own_calls)
        return Routing(candidates, terms.reach, Breaker(self.settings.model_rest_seconds), probing=True)

    async def refresh_outcomes(self) -> None:
        """While the ledger is away, the last that it said will do."""
        async with self._fetching:
            if time.monotonic() >= self._fresh_until:
                with suppress(PlanloopError):
                    self._outcomes = (await self.bus.request(GET_OUTCOMES, Nothing(), 3)).models
                self._fresh_until = time.monotonic() + _OUTCOMES_KEEP_SECONDS

    def forget_outcomes(self) -> None:
        self._fresh_until = 0.0


class _JobCalls:
    def __init__(self, client: ModelClient, assignment: Assignment, clock: Allowance) -> None:
        self._client = client
        self._job = assignment.job
        self._terms = assignment.terms
        self._clock = clock
        self._tokens_left = assignment.terms.tokens_left
        # A person's correction has to be read, even if the model must be loaded for it.
        rating = assignment.request.rating if isinstance(assignment.request, ReviewRequest) else None
        self._background = assignment.job.kind == "evaluate" and not (rating and rating.correction)

    def choices(self, role: Role, escalated: bool = False) -> list[Choice]:
        """An escalated call tries a stronger model first, and fails over to the usual ones."""
        routing, role = self._client.routing(self._terms), self._terms.capability or role
        choices = routing.order_for_call(role)
        if self._background:
            return [choice for choice in choices if choice.candidate.loaded and not choice.candidate.calls][:1]
        if escalated and choices and (stronger := routing.stronger_than(choices[0].candidate, role)):
            return [stronger, *(choice for choice in choices if choice.candidate.key != stronger.candidate.key)]
        return choices

    async def send(
        self, generation: Generation, role: Role, prompt_version: str, on_text: OnText | None, escalated: bool = False
    ) -> Reply:
        failover, client = Failover(self._client.settings.max_models_tried), self._client
        prompt_tokens = estimate_prompt(with_tools_in_prompt(generation).messages)
        while True:
            # Outcomes decide among several models, and whether a large one keeps its profile.
            if len(known := client.routing(self._terms).candidates) > 1 or any(map(has_large_size, known)):
                with self._clock.paused():
                    await client.refresh_outcomes()
            needed = prompt_tokens + min(generation.max_tokens, _SHORTEST_REPLY)
            if not (choices := failover.remaining(_roomy_first(self.choices(role, escalated), needed))):
                if (failure := failover.error()).code == TRANSIENT and not self._background:
                    with self._clock.paused():
                        await asyncio.sleep(_PAUSE_BEFORE_GIVING_BACK_SECONDS)
                raise failure
            candidate = choices[0].candidate
            call = self._call(candidate, generation, role, prompt_tokens)
            attempt = Attempt(client.bus, choices[0], call, prompt_version)
            client.own_calls[candidate.member.id] += 1
            try:
                with self._clock.paused():
                    await asyncio.sleep(failover.pause_before(candidate))
                patience = self._patience(
                    choices, prompt_tokens + call.generation.thinking_tokens * _READ_WHILE_ONE_IS_WRITTEN
                )
                return await attempt.run(self._clock, patience, on_text)
            except PlanloopError as error:
                if self._background:
                    raise
                if error.code == "reasoning_only" and generation.thinking_tokens:
                    # Most servers cannot be made to end the thinking, so the next try goes without.
                    generation = generation.model_copy(update={"thinking_tokens": 0})
                elif error.code == "reasoning_only":
                    client.reasoners.add(candidate.key)
                failover.note(candidate, error)
                client.forget_outcomes()
            finally:
                client.own_calls -= Counter([candidate.member.id])
                if self._tokens_left is not None:
                    self._tokens_left -= attempt.tokens

    def _call(self, candidate: Candidate, generation: Generation, role: Role, prompt_tokens: int) -> ModelCall:
        if not candidate.model.calls_tools:
            generation = with_tools_in_prompt(generation)
        max_tokens, thinking = generation.max_tokens, generation.thinking_tokens
        if candidate.key in self._client.reasoners:
            room = _window(candidate) - prompt_tokens - max_tokens
            thinking = max(thinking, min(UNASKED_THINKING_TOKENS, room))
        if self._tokens_left is not None:
            if self._tokens_left <= 0:
                raise PlanloopError("budget_exceeded", "the task has used its budget of tokens")
            max_tokens = min(max_tokens, self._tokens_left)
            thinking = min(thinking, self._tokens_left - max_tokens)
        later_roles: tuple[Role, ...] = ("execute", "code", "judge")
        routing = self._client.routing(self._terms)
        changes = {"max_tokens": max_tokens, "thinking_tokens": thinking, "priority": self._terms.priority}
        return ModelCall(
            id=uuid4().hex,
            task_id=self._job.task_id,
            step_id=self._job.step_id,
            role=role,
            model=candidate.model.name,
            generation=generation.model_copy(update=changes),
            background=self._background,
            release=role == "plan" and all(routing.ranking(r)[0].candidate.key != candidate.key for r in later_roles),
            download_bytes=self._terms.reach.download_bytes,
            seconds=self._client.settings.model_call_seconds,
        )

    def _patience(self, choices: list[Choice], prompt_tokens: int) -> Patience | None:
        """Silence is taken for a hang only if another executor could take over, since slow reading looks the same."""
        candidate, seconds = choices[0].candidate, self._client.settings.model_silence_seconds
        if all(choice.candidate.member.id == candidate.member.id for choice in choices):
            return None
        sharers = max(min(candidate.calls + 1, candidate.member.model_slots), 1)
        reading = seconds * sharers * prompt_tokens / _TOKENS_READ_IN_A_SILENCE
        return Patience(first_text=seconds + reading, next_text=seconds)


def _window(candidate: Candidate) -> int:
    return candidate.model.context_tokens or DEFAULT_CONTEXT_TOKENS


def _roomy_first(choices: list[Choice], tokens: int) -> list[Choice]:
    """The count is an estimate, so a window that seems too small is still tried if no other is left."""
    if not choices or _window(choices[0].candidate) >= tokens:
        return sorted(choices, key=lambda choice: _window(choice.candidate) < tokens)
    reason = f"a window that holds about {tokens:,} tokens"
    roomy = [Choice(choice.candidate, reason) for choice in choices if _window(choice.candidate) >= tokens]
    return [*roomy, *(choice for choice in choices if _window(choice.candidate) < tokens)]


def _widest_window(candidates: list[Candidate]) -> int:
    """Input that would fit only a dearer or a much weaker model is better split."""
    if not candidates:
        return DEFAULT_CONTEXT_TOKENS
    first = candidates[0]
    return max(
        _window(other)
        for other in candidates
        if other.model.tier in ("local", first.model.tier) and other.billions >= first.billions / 2
    )
