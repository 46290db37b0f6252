"""What a step's model is told beside its prompt: house rules, notes from memory, and how its last attempt failed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

from pydantic import JsonValue

from planloop_contracts.guidance import rule_line
from planloop_contracts.inference import Generation, Role
from planloop_contracts.jobs import StepRequest
from planloop_contracts.memory import Memory
from planloop_contracts.phrases import clipped
from planloop_contracts.references import INPUTS, SECRETS, Lookup, Reference, escape, parse, text_of, texts_in
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_runtime.inference.client import Model, OnText, Reply
from planloop_runtime.worker.context import StepContext

_QUOTED_RESULT = 1200
_RETRY_TEMPERATURE = 0.6


class JobMemory(Protocol):
    """What a worker needs of a project's memory, for one job."""

    async def use_versions(self) -> None:
        """Puts the promoted prompts in force."""

    async def recall(self, text: str) -> list[Memory]:
        """All that bears on the text."""

    async def examples(self, question: str, fits: Callable[[Memory], bool]) -> list[Memory]:
        """The solved questions that are nearest to this one, of those that fit."""

    async def rules_for(self, step: StepContext, request: StepRequest, asked: str) -> list[str]:
        """The house rules that belong to what the step asks of its model."""

    async def notes_for(self, request: StepRequest, uses_files: bool) -> list[str]:
        """What the step's model should know."""

    def warnings_on(self, request: StepRequest, result: bytes) -> list[str]:
        """Where the result goes against those notes."""


async def with_rules(
    step: StepContext, request: StepRequest, guide: Guide, memory: JobMemory, lookup: Lookup
) -> dict[str, JsonValue]:
    """Returns the step's arguments, with its rules after the request that its tool takes.

    There a model reads them beside the question, and the tool's checks take them as part of it. For a tool that takes
    no request, they become notes.
    """
    args, name = request.step.args, guide.request or ""
    template = args.get(name)
    # Given SQL in place of its request, a tool asks no model.
    if not step.model.available or (name and not template):
        return args
    asked = " ".join(_worded(each, lookup) for each in texts_in(template if isinstance(template, str) else args))
    step.rules = await memory.rules_for(step, request, asked)
    if not step.rules:
        return args
    step.evidence.append(Evidence(rules=step.rules))
    lines = [rule_line(rule) for rule in step.rules]
    if isinstance(template, str):
        return args | {name: "\n".join([template, *map(escape, lines)])}
    step.notes += lines
    return args


def _worded(template: str, lookup: Lookup) -> str:
    """With its inputs, and without the results that it quotes, unless it has no words of its own."""
    parts = parse(template)

    def word(part: Reference) -> str:
        is_told = part.root == INPUTS or (len(parts) == 1 and part.root != SECRETS)
        return text_of(lookup(part)) if is_told else "..."

    return "".join(part if isinstance(part, str) else word(part) for part in parts)


def with_notes(model: Model, notes: list[str], request: StepRequest, attempt: int) -> Model:
    """They go into the last message, so that the prompt's cached prefix stays as it is."""
    before, after = "".join(f"{note}\n\n" for note in notes), _last_setback(request)
    is_retry = attempt > 1 and request.step.retries > 0

    async def send(generation: Generation, role: Role, version: str, on_text: OnText | None) -> Reply:
        *prefix, question = generation.messages
        changes: dict[str, Any] = {}
        if role != "judge":
            question = question.model_copy(update={"content": f"{before}{question.content}{after}"})
            changes["messages"] = [*prefix, question]
            # The same call would fail in the same way.
            if is_retry:
                changes["temperature"] = max(generation.temperature, _RETRY_TEMPERATURE)
                changes["seed"] = (generation.seed or 0) + 1000 * attempt
        return await model.send(generation.model_copy(update=changes), role, version, on_text)

    room = len((before + after).encode()) // 2
    stronger = model.stronger and with_notes(model.stronger, notes, request, attempt)
    return replace(model, send=send, context_tokens=model.context_tokens - room, stronger=stronger)


def _last_setback(request: StepRequest) -> str:
    if not request.setbacks or request.step.args.get("lesson"):
        return ""
    setback = request.setbacks[-1]
    gave = f" gave:\n{clipped(setback.result, _QUOTED_RESULT)}\nIt" if setback.result else ""
    return f"\n\nYour last attempt{gave} failed: {clipped(setback.error.message, _QUOTED_RESULT)}\nAvoid that mistake."
