"""Has the model judge many items, a few at a time, and keeps each answer so that none is asked for twice."""

import asyncio
import functools
import json
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_runtime.prompts import revisions
from planloop_runtime.task_caches import belongs_to
from planloop_runtime.worker.context import StepContext

Judge = Callable[[list[str]], Awaitable[Sequence[Any]]]
"""Gives an answer that JSON can hold for each of the texts."""
LONGEST_SECONDS = 24 * 3600
"""For a step over any number of items. Each model call has a limit of its own."""
_FAULTS_OF_AN_ITEM = ("bad_output", "context_overflow")
_CALLS_ON_A_LARGE_MODEL = 4
_KEPT_SECONDS = 30 * 24 * 3600


async def judge_each(
    step: StepContext, job: object, texts: Sequence[str], judge: Judge, batch_size: int = 1
) -> list[Any | PlanloopError]:
    """The answer for each text, or why there is none. `job` holds all else that an answer depends on."""
    cache = _AnswerCache(step, job)
    answers: dict[str, Any] = await asyncio.to_thread(cache.load, texts)
    waiting = [text for text in dict.fromkeys(texts) if text not in answers]
    batches = _batches(waiting, batch_size, step.model.profile.result_tokens)
    if len(texts) > 1:
        step.log(f"{len(waiting):,} of {len(texts):,} items go to the model; the others repeat, or were judged before")

    async def answer(batch: list[str]) -> None:
        try:
            new = dict(zip(batch, await judge(batch), strict=True))
        except PlanloopError as error:
            if error.code not in _FAULTS_OF_AN_ITEM:
                raise
            if len(batch) == 1:
                answers[batch[0]] = error
            for text in batch if len(batch) > 1 else ():
                await answer([text])
        else:
            answers.update(new)
            cache.keep(new)

    async def work() -> None:
        for batch in batches:
            await answer(batch)

    calls = step.model.profile.samples if step.model.profile.terse else _CALLS_ON_A_LARGE_MODEL
    workers = [asyncio.create_task(work()) for _ in range(calls)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    return [answers[text] for text in texts]


async def judge_one(step: StepContext, job: object, text: str, ask: Callable[[], Awaitable[Any]]) -> Any:
    """One answer, kept like the others, so that a step which resumes builds on the same one."""

    async def judge(_: list[str]) -> list[Any]:
        return [await ask()]

    if isinstance(answer := (await judge_each(step, job, [text], judge))[0], PlanloopError):
        raise answer
    return answer


def _batches(texts: list[str], size: int, tokens: int) -> Iterator[list[str]]:
    batch: list[str] = []
    held = 0
    for text in texts:
        needed = estimate_tokens(text)
        if batch and (len(batch) == size or held + needed > tokens):
            yield batch
            batch, held = [], 0
        batch.append(text)
        held += needed
    if batch:
        yield batch


class _AnswerCache:
    """A file for each job and model, with a line for each answer. It may go at any moment."""

    def __init__(self, step: StepContext, job: object) -> None:
        model, prompts = step.model, sorted(revisions.get({}).items())
        # Homes share the cache, and may mean different models by one name.
        key = [job, str(step.settings.home), model.name, model.profile.name, step.notes, prompts, _code_version()]
        self._step = step
        self._file = step.settings.cache / "answers" / f"{digest_of(json.dumps(key).encode())}.jsonl"

    def load(self, texts: Sequence[str]) -> dict[str, Any]:
        kept = {}
        with suppress(OSError):
            belongs_to(self._step.settings, self._step.task_id, self._file)
            self._file.parent.mkdir(mode=0o700, exist_ok=True)
            self._file.touch()
            for line in self._file.read_bytes().splitlines():
                # A crash can leave half a line.
                with suppress(ValueError):
                    kept.update(json.loads(line))
            for other in self._file.parent.iterdir():
                if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                    other.unlink()
        return {text: kept[key] for text in texts if (key := _key_of(text)) in kept}

    def keep(self, answers: dict[str, Any]) -> None:
        """A full disk only leaves them uncached."""
        with suppress(OSError), self._file.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps({_key_of(text): answer for text, answer in answers.items()}))


def _key_of(text: str) -> str:
    return digest_of(text.encode(errors="replace"))


@functools.cache
def _code_version() -> str:
    """Changes with any line of this package or its prompts."""
    files = sorted(file for file in Path(__file__).parent.rglob("*") if file.suffix in (".py", ".toml"))
    return digest_of(b"\0".join(file.read_bytes() for file in files))
