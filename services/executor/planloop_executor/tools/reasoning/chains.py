"""The methods that follow one line of thought: chain of thought, least-to-most, and critique."""

from dataclasses import dataclass, replace

from planloop_contracts.figures import numbers_in
from planloop_contracts.schemas import object_of
from planloop_reasoning.asking import Ask, Attempt, Request, Response
from planloop_reasoning.templates import Template
from planloop_reasoning.working import check_working, runaway
from planloop_runtime.inference.checked import Finding, NoSoundReply, Try, ask_checked
from planloop_runtime.inference.client import Model

_PARTS = {"type": "array", "items": {"type": "string", "minLength": 8}, "minItems": 1, "maxItems": 5}
_VERDICT = object_of(check={"type": "string", "maxLength": 400}, sound={"type": "boolean"})
_UNFINISHED = "the working did not reach an answer"


@dataclass(frozen=True)
class Chains:
    """For one question. `model` gives the budgets, and the calls go through `ask`."""

    ask: Ask
    model: Model
    question: str
    template: Template
    thinking_tokens: int = 0

    async def chain_of_thought(self, sample: int) -> Attempt:
        request = Request(
            "cot",
            {"question": self._advised},
            self.model.profile.reply_tokens,
            self.template.examples_for(self.question),
            sample=sample,
            thinking_tokens=self.thinking_tokens,
        )
        return await self._work_out("cot", request, self.question)

    async def least_to_most(self, sample: int) -> Attempt:
        """Splits the question into easier ones, and answers each with the earlier answers in sight."""
        blanks = {"question": self._advised}
        split = await self.ask(Request("split", blanks, self._part_tokens, sample=sample, schema=_PARTS))
        known: list[str] = []
        steps: list[str] = []
        attempt, doubt = Attempt("least-to-most", fault="the model did not split the question"), None
        # The last part is the question itself, whatever the model made of it.
        for part in [*dict.fromkeys(split.value[:-1]), "What is the answer to the problem?"] if split.value else []:
            so_far = {"known": "\n".join(known) or "Nothing yet.", "part": part}
            request = Request("part", blanks | so_far, self._part_tokens, sample=sample)
            attempt = await self._work_out("least-to-most", request, "\n".join([self.question, *known]))
            steps += [part, *attempt.steps]
            doubt = doubt or attempt.doubt
            if attempt.answer is None:
                break
            known.append(f"{part} {attempt.answer}")
        return replace(attempt, steps=steps, doubt=doubt)

    async def criticise(self, attempt: Attempt) -> str | None:
        """What the model, as a judge, objects to."""
        blanks = {"question": self.question, "working": "\n".join(attempt.steps), "answer": attempt.answer or ""}
        verdict = (await self.ask(Request("critique", blanks, self._part_tokens, role="judge", schema=_VERDICT))).value
        return None if verdict is None or verdict["sound"] else str(verdict["check"]) or "it gave no reason"

    @property
    def _advised(self) -> str:
        return f"{self.question}\n{self.template.advice}".strip()

    @property
    def _part_tokens(self) -> int:
        return self.model.profile.reply_tokens // 4

    async def _work_out(self, method: str, request: Request, given: str) -> Attempt:
        """A slip in the arithmetic sends the model back to the start, with the right results in hand."""

        async def ask(attempt: Try) -> Response:
            blanks = {**request.blanks, "question": "\n".join([request.blanks["question"], *attempt.hints])}
            escalated = attempt.model is not self.model
            return await self.ask(replace(request, blanks=blanks, cut_short=runaway, escalated=escalated))

        async def check(response: Response) -> list[Finding]:
            if endless := runaway(response.text):
                return [Finding(endless.hint)]
            working = check_working(response.text, given)
            # The way to an expression is full of trials, and the problem's rules judge where it ends.
            if response.truncated or len(numbers_in(working.answer or "")) > 2:
                return []
            return [Finding(slip.hint, f"in the model's working {slip}") for slip in working.slips]

        try:
            checked = await ask_checked(self.model, ask, check)
        except NoSoundReply:
            return Attempt(method, fault=_UNFINISHED)
        working = check_working(checked.value.text, given)
        if checked.value.truncated or not working.steps:
            return Attempt(method, steps=working.steps, fault=_UNFINISHED)
        if working.answer is None:
            last = working.steps[-1].rpartition(": ")[2].removesuffix(".")
            return Attempt(method, last, working.steps, doubt="the model marked no line of its working as the answer")
        return Attempt(method, working.answer, working.steps, next(iter(checked.warnings), None))
