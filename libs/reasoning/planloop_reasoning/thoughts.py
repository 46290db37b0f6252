"""The space that fits any question: a state is the steps written so far, and the model proposes and rates each."""

from collections import Counter
from dataclasses import dataclass

from planloop_reasoning.asking import Ask, Request, together
from planloop_reasoning.working import Slip, check_working

_BRANCHES = 2
_MAX_STEPS = 10
_STEP_TOKENS = 96
_RATINGS = {"right": 1.0, "unsure": 0.5, "wrong": 0.0}


@dataclass(frozen=True)
class Thought:
    steps: tuple[str, ...] = ()
    answer: str | None = None

    def __str__(self) -> str:
        return self.steps[-1]


class Thoughts:
    def __init__(self, ask: Ask, question: str) -> None:
        self._ask = ask
        self._question = question
        self._drawn: Counter[Thought] = Counter()
        self._slips: dict[Thought, Slip] = {}

    async def propose(self, state: Thought) -> list[Thought]:
        """A step with a slip is dropped. If no other is left, the model draws again with the right result."""
        if len(state.steps) >= _MAX_STEPS:
            return []
        return await self._draw(state) or (await self._draw(state) if state in self._slips else [])

    async def _draw(self, state: Thought) -> list[Thought]:
        samples = range(self._drawn[state], self._drawn[state] + _BRANCHES)
        self._drawn[state] += _BRANCHES
        blanks = self._blanks(state.steps)
        if slip := self._slips.get(state):
            blanks["question"] += f"\n{slip.hint}"
        requests = [Request("next_step", blanks, _STEP_TOKENS, sample=n, stop=("\n",)) for n in samples]
        children = []
        for response in await together(self._written(request) for request in requests):
            working = check_working(response, self._question)
            if working.slips:
                self._slips[state] = working.slips[0]
            elif working.steps and working.steps[0] not in state.steps:
                children.append(Thought((*state.steps, working.steps[0]), working.answer))
        return children

    async def score(self, state: Thought) -> float:
        blanks = self._blanks(state.steps[:-1]) | {"step": state.steps[-1]}
        rating = await self._ask(Request("rate_step", blanks, 8, role="judge", schema={"enum": list(_RATINGS)}))
        return _RATINGS[rating.value or "unsure"]

    def is_solved(self, state: Thought) -> bool:
        return state.answer is not None

    async def _written(self, request: Request) -> str:
        response = await self._ask(request)
        return "" if response.truncated else response.text.partition("\n")[0]

    def _blanks(self, steps: tuple[str, ...]) -> dict[str, str]:
        return {"question": self._question, "steps": "\n".join(steps) or "None."}
