"""Reads passages to answer a question. Where the first round leaves something open, a second searches for that."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import groupby

from planloop_contracts.base import PlanloopError
from planloop_contracts.task import Evidence
from planloop_contracts.workings import Candidate, Workings
from planloop_executor.tools.texts.answers import FORM, Answer, most_agreed
from planloop_executor.tools.texts.library import Library
from planloop_executor.tools.texts.passages import Passage, within
from planloop_executor.tools.texts.search import LEAST_SHARE, WORDS_ONLY, nothing_found
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.inference.client import Model, Reply
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext

_AS_GOOD = 0.8
"""Passages within this share of the best score may each hold a part of a total or a list."""
_SAMPLING = 0.7
_MANY = 4
_ROOM_FOR_MANY = 3


def whole_tokens(model: Model) -> int:
    """Texts of this size are read whole, since a search of them would save little and might miss something."""
    return model.profile.result_tokens * 5 // 4


class Rounds:
    def __init__(self, step: StepContext, library: Library, question: str) -> None:
        self._step = step
        self._library = library
        self._question = question
        self._room = step.model.profile.result_tokens
        self._is_whole = library.fits(whole_tokens(step.model))
        self._by_words_only = not (self._is_whole or library.embedder)
        self._passages: list[Passage] = []
        """What the next try is shown."""
        self._as_good: list[Passage] = []
        self._has_searched_again = self._is_whole

    async def answer(self) -> str:
        step = self._step
        self._passages = self._library.passages if self._is_whole else await asyncio.to_thread(self._first_passages)
        if not self._passages:
            return nothing_found(step, "no passage bears on the question", self._by_words_only)
        checked = await ask_checked(step.model, self._ask, self._check)
        if (answer := checked.value).is_missing:
            for passage in answer.passages:
                step.cite(passage.path, passage.place)
            return nothing_found(step, answer.text.rstrip("."), self._by_words_only)
        for warning in checked.warnings:
            step.warn(warning)
        self._give_evidence(answer)
        return answer.result

    def _first_passages(self) -> list[Passage]:
        ranked = self._library.ranked(self._question)
        self._as_good = [passage for passage, score in ranked.items() if score >= _AS_GOOD]
        chosen = within((passage for passage, score in ranked.items() if score >= LEAST_SHARE), self._room)
        if len(self._as_good) > len(chosen) >= _MANY:
            return within(self._as_good, min(_ROOM_FOR_MANY * self._room, self._step.model.context_tokens // 2))
        return chosen

    async def _ask(self, this: Try) -> Answer:
        template, profile = load_prompt(__package__, "texts"), this.model.profile
        if not profile.has("examples"):
            template = replace(template, prefix=template.prefix[:1])
        shown = set(self._passages)
        in_order = [passage for passage in self._library.passages if passage in shown]
        notes = [_shown(list(passages)) for _, passages in groupby(in_order, key=lambda passage: passage.path)]
        prompt = template.fill(
            notes="\n".join(notes), question=self._question, hints=" ".join(filter(None, this.hints))
        )
        samples = [{"temperature": _SAMPLING, "seed": seed} for seed in range(1, 1 if this.number else profile.samples)]
        ask: Callable[..., Awaitable[Reply]] = partial(
            this.model.ask, prompt, max_tokens=profile.reply_tokens // 2, pattern=FORM if profile.terse else None
        )
        answers = []
        for reply in await asyncio.gather(*(ask(**options) for options in [this.options, *samples])):
            if not reply.truncated and (answer := Answer.parse(reply.text, in_order)):
                answers.append(answer)
        if not answers:
            raise PlanloopError("bad_output", "Be brief, and end with a line of Answer:, Calculate: or Missing:.")
        sound = [answer for answer in answers if answer.is_missing or not await self._findings_on(answer)]
        # A sample that passes the checks may stand in for the first reply, but not if it just gives up.
        voters = sound if any(not answer.is_missing for answer in sound) or answers[0] in sound else answers[:1]
        return most_agreed(voters)

    async def _findings_on(self, answer: Answer) -> list[Finding]:
        return await asyncio.to_thread(answer.findings, " ".join([self._question, *self._step.notes]))

    async def _check(self, answer: Answer) -> list[Finding]:
        if answer.is_missing:
            # The doubt only earns the second round: its warning is never shown.
            return [Finding("", "Nothing was found.")] if await self._search_again(answer, answer.text) else []
        return await self._findings_on(answer)

    async def _search_again(self, answer: Answer, query: str) -> bool:
        """Puts the best unread passages for this query beside those that the facts came from, if there are any."""
        if self._has_searched_again:
            return False
        self._has_searched_again = True
        ranked = await asyncio.to_thread(self._library.ranked, query)
        unread = [p for p, score in ranked.items() if score >= LEAST_SHARE and p not in answer.passages]
        if unread:
            self._passages = [*answer.quotations(), *within(unread, self._room // 2)]
        return bool(unread)

    def _give_evidence(self, answer: Answer) -> None:
        step, quotations = self._step, answer.quotations()
        for passage in quotations or answer.passages:
            step.cite(passage.path, passage.place)
        for passage, sentences in quotations.items():
            step.evidence.append(Evidence(files=[passage.path], place=passage.place, quotation="\n".join(sentences)))
        votes = {"agreed": answer.agreed, "candidates": answer.candidates} if answer.candidates > 1 else {}
        method = Evidence(query=answer.calculation, notes=[WORDS_ONLY] * self._by_words_only)
        if (method := method.model_copy(update=votes)) != Evidence():
            step.evidence.append(method)
        if answer.agreed == 1 < answer.candidates:
            step.warn("The model answered differently each time that it read the passages, so check the quotations.")
            step.workings = Workings(candidates=[Candidate(answer=each) for each in (answer.result, *answer.rivals)])
        unread = set(self._as_good) - set(answer.passages)
        if unread and len(self._as_good) > _MANY and len(quotations) > 2:
            step.warn(
                "More passages match the question than could be read, so the answer may be incomplete: "
                "ask about fewer files at a time."
            )


def _shown(passages: list[Passage]) -> str:
    """The passages of one file, under its name."""
    first, *others = passages
    texts = [first.with_headings, *(passage._replace(title="").with_headings for passage in others)]
    return "\n".join(filter(None, f"[{first.name}] {chr(10).join(texts)}".split("\n")))
