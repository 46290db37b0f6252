"""Answers one question by a named method, and asks for more opinions when a check fails."""

from dataclasses import dataclass, field, replace
from typing import Literal

from planloop_contracts.base import PlanloopError
from planloop_contracts.figures import numbers_in
from planloop_executor.tools.reasoning.chains import Chains
from planloop_reasoning.asking import Ask, Attempt, Log, TokenBudget, together
from planloop_reasoning.quantities import Quantities, Rules, read_rules
from planloop_reasoning.search import Order, search
from planloop_reasoning.templates import Template
from planloop_reasoning.thoughts import Thought, Thoughts
from planloop_reasoning.voting import tally
from planloop_runtime.inference.client import Model

Method = Literal["auto", "cot", "least-to-most", "tot", "vote"]
SEARCH_TOKENS = 1000
_UNBOUNDED = 10**9
_CHAINS = {"cot": Chains.chain_of_thought, "least-to-most": Chains.least_to_most}


@dataclass(frozen=True)
class Conclusion:
    answer: str
    warnings: list[str]
    votes: int
    attempts: int


@dataclass
class Solver:
    """For one question. `budget` is the tokens that the model may write for it."""

    ask: Ask
    model: Model
    question: str
    log: Log
    template: Template = field(default_factory=Template)
    budget: int | None = None
    order: Order = "best"

    def __post_init__(self) -> None:
        self._ask = TokenBudget(self.ask, self.budget or _UNBOUNDED)
        self._attempts: list[Attempt] = []
        self._rules: Rules | None = None
        self._rules_are_read = False

    async def solve(self, method: Method, samples: int = 1, critique: bool = False) -> Conclusion:
        if method == "tot":
            await self._search()
        elif method == "vote":
            await self._follow([(name, sample) for sample in range(samples) for name in _CHAINS])
            if len(groups := tally(self._attempts)) != 1 and (not groups or len(groups[0]) == len(groups[1])):
                await self._follow([("cot", samples)])
        else:
            await self._follow([("cot" if method == "auto" else method, sample) for sample in range(samples)])
        if method == "auto" and not any(not one.fault and not one.doubt for one in self._attempts):
            await (self._search() if self._rules else self._follow([("least-to-most", 0), ("cot", samples)]))
        objection = await self._criticise() if critique else None
        return self._conclude(objection)

    async def _follow(self, draws: list[tuple[str, int]], advice: str = "") -> None:
        if len(draws) > 1 and self.budget:
            # The samples may spend all that there is.
            await self._read_rules()
        chains = self._chains(advice)
        for attempt in await together(_CHAINS[name](chains, sample) for name, sample in draws):
            if attempt.steps or not self._ask.spent:
                self._keep(await self._held_to_rules(attempt))

    def _chains(self, advice: str = "") -> Chains:
        thinking_tokens = 0 if self.budget else self.model.profile.thinking_tokens
        return Chains(self._ask, self.model, self.question, self.template + Template(advice=advice), thinking_tokens)

    async def _held_to_rules(self, attempt: Attempt) -> Attempt:
        """Reading the rules costs a call, which an answer that is just a newly found figure does not need."""
        figures = numbers_in(attempt.answer or "")
        if len(figures) > 2 or set(figures) <= set(numbers_in(self.question)):
            await self._read_rules()
        if not (rules := self._rules) or not attempt.answer:
            return attempt
        # A lone figure stands, unless it only repeats the target of rules that account for the whole question.
        if len(figures) == 1 and (figures[0] != rules.target or not self._covers_question(rules)):
            return attempt
        return replace(attempt, doubt=None, fault=rules.fault_in(attempt.answer))

    def _covers_question(self, rules: Rules) -> bool:
        return len(rules.numbers) + 1 == len(numbers_in(self.question))

    async def _read_rules(self) -> None:
        if not self._rules_are_read:
            self._rules_are_read, self._rules = True, await read_rules(self._ask, self.question)
            if rules := self._rules:
                numbers = f"{'all' if rules.use_all else 'any'} of {', '.join(map(str, rules.numbers))}"
                self.log(f"Rules: make {rules.target} from {numbers}, with {' '.join(rules.operations)}")

    async def _search(self) -> None:
        await self._read_rules()
        ask = self._ask if self.budget else TokenBudget(self._ask, SEARCH_TOKENS)
        attempt = None
        # Rules that leave figures out may have been read into a word problem, unless the model answered as to a puzzle.
        tried_a_way = any(len(numbers_in(each.answer or "")) > 1 for each in self._attempts)
        if self._rules and (tried_a_way or self._covers_question(self._rules)):
            space = Quantities(ask, self._rules)
            if stock := await search(space, space.start, self.order, lambda: ask.spent, self.log):
                attempt = Attempt("tot", space.answer(stock), list(stock.moves))
        else:
            thoughts = Thoughts(ask, f"{self.question}\n{self.template.advice}".strip())
            if thought := await search(thoughts, Thought(), self.order, lambda: ask.spent, self.log):
                attempt = Attempt("tot", thought.answer, list(thought.steps))
        cause = "spent its budget of tokens" if ask.spent else "ran out of steps to try"
        self._keep(attempt or Attempt("tot", fault=f"the search {cause}"))

    async def _criticise(self) -> str | None:
        """An objection earns a revision, and a further sample to break a tie. It is returned if it changed nothing."""
        if not (groups := tally(self._attempts)) or self._rules:
            return None
        first = groups[0][0]
        objection = await self._chains().criticise(first)
        self.log(f"Critique: {objection or 'no objection'}")
        if objection is None:
            return None
        advice = f"A reviewer doubted the answer {first.answer}: {objection}"
        await self._follow([("cot", 0), ("cot", 1)], advice)
        return objection if first in tally(self._attempts)[0] else None

    def _keep(self, attempt: Attempt) -> None:
        self._attempts.append(attempt)
        verdict = f"refused: {attempt.fault}" if attempt.fault else attempt.answer
        self.log("\n".join([f"[{attempt.method}]", *attempt.steps, f"=> {verdict}"]))

    def _conclude(self, objection: str | None) -> Conclusion:
        if not (groups := tally(self._attempts)):
            faults = dict.fromkeys(f"{attempt.method}: {attempt.fault}" for attempt in self._attempts[-3:])
            cause = "; ".join(faults) or "the budget of tokens was spent"
            raise PlanloopError("no_answer", f"no answer passed the checks ({cause}); try a larger budget or model")
        chosen = min(groups[0], key=lambda attempt: bool(attempt.doubt))
        warnings = []
        if len(groups) > 1:
            others = "; ".join(str(group[0].answer) for group in groups[1:])
            warnings.append(f"Check the answer, since the model's attempts disagreed and also gave: {others}.")
        if chosen.doubt:
            warnings.append(f"Check the answer, since {chosen.doubt}.")
        if objection:
            warnings.append(f"The model's critique doubts the answer: {objection}")
        return Conclusion(chosen.answer or "", warnings, len(groups[0]), len(self._attempts))
