"""A person's correction may give the right answer, a rule, or both. Only a rule holds for other goals and files."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from planloop_contracts.base import PlanloopError
from planloop_contracts.figures import figures_in
from planloop_contracts.memory import Memory
from planloop_contracts.schemas import object_of
from planloop_contracts.words import terms_in
from planloop_memory.recall import STORED_KINDS, MemoryStore, is_fresh, is_usable, memory_id
from planloop_runtime.bus.connection import Bus
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_runtime.records import Records
from planloop_runtime.worker.snapshots import creation_of

_GOAL_LENGTH = 600
_TURNS = 3


class Correction(NamedTuple):
    """Both parts are the person's own words, and either may be empty."""

    answer: str
    rule: str


_SCHEMA = object_of(**{name: {"type": "string"} for name in Correction._fields})


async def split_correction(model: Model, correction: str, goal: str) -> Correction | None:
    """Has the model quote the answer and the rule. Returns None where there is no model, or it could not."""

    async def ask(attempt: Try) -> Correction:
        blanks = {"goal": goal[:_GOAL_LENGTH], "correction": correction, "hints": "\n".join(attempt.hints)}
        prompt = load_prompt(__package__, "correction").fill(**blanks)
        reply = await attempt.model.ask_json(prompt, _SCHEMA, role="judge", max_tokens=400, **attempt.options)
        assert isinstance(reply, dict)
        return Correction(str(reply["answer"]).strip(), str(reply["rule"]).strip())

    async def check(parts: Correction) -> list[Finding]:
        is_quoted = all(part.casefold() in correction.casefold() for part in parts)
        return [] if is_quoted else [Finding("Copy the correction's words exactly.")]

    if model.available:
        with suppress(PlanloopError):
            return (await ask_checked(model, ask, check, tries=2)).value
    return None


def correction_ids(task_id: str) -> tuple[str, str]:
    """Of the two memories that a task's rating can leave: its rule or advice, and its answer."""
    return memory_id(task_id, "rating"), memory_id(task_id, "corrected")


async def forget_correction(store: MemoryStore, task_id: str) -> None:
    for key in correction_ids(task_id):
        await store.records.delete(*STORED_KINDS, key=key)


async def corrected_answers(
    bus: Bus, task_id: str, project: str, protected: Sequence[str], goal: str | None, earlier: Sequence[str] = ()
) -> list[Memory]:
    """Those that hold on this task's files: for this very goal, and then for the latest of the `earlier` tasks."""
    store = MemoryStore(Records(bus))
    found = (
        [each for each in await store.find("result", project=project, text=goal) if each.goal == goal] if goal else []
    )
    for turn in reversed(earlier[-_TURNS:]):
        found += await store.find("result", project=project, task_id=turn)
    if not (usable := {each.id: each for each in found if each.is_corrected_answer and is_usable(each, protected)}):
        return []
    created = await creation_of(bus, task_id)
    # The same words with inputs ask something else. A child's inputs are only its material.
    if created.request.inputs and not created.parent:
        return []
    return [each for each in usable.values() if is_fresh(each, created.origin.snapshot)]


def heeds(answer: str, memory: Memory) -> bool:
    """False only where the memory holds a person's own answer, and this is another."""
    if not memory.answer:
        return True
    if figures := figures_in(memory.answer):
        return figures <= figures_in(answer)
    return terms_in(memory.answer) <= terms_in(answer)
