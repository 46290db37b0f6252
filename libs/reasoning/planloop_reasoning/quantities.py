"""Problems that ask how given quantities can reach a target. The model reads the rules, and code holds it to them."""

import ast
import operator
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby, permutations

from planloop_contracts.figures import NUMBER, numbers_in
from planloop_contracts.schemas import object_of
from planloop_reasoning.arithmetic import evaluate, number_text
from planloop_reasoning.asking import Ask, Request

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_NODES = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div}
_MAX_NUMBERS = 12
_BRANCHES = 3
_SIGN_OF = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_RATINGS = {"sure": 1.0, "likely": 0.7, "unlikely": 0.3}


@dataclass(frozen=True)
class Rules:
    numbers: tuple[Fraction, ...]
    """Each can be used once."""
    target: Fraction
    operations: str
    use_all: bool

    def fault_in(self, answer: str) -> str | None:
        runs = groupby(answer.replace(" x ", " * "), key=lambda mark: mark in "+-*/()0123456789. ")
        sides = ["".join(marks).strip() for is_arithmetic, marks in runs if is_arithmetic]
        expression = max(sides, key=lambda side: len(numbers_in(side)), default="").removesuffix(".")
        if (value := evaluate(expression)) is None:
            return "it gives no calculation"
        used, allowed = Counter(numbers_in(expression)), Counter(self.numbers)
        if used - allowed or (self.use_all and used != allowed):
            return f"{expression} does not use the numbers as asked"
        tree = ast.parse(NUMBER.sub("1", expression))
        signs = {type(node) for node in ast.walk(tree) if isinstance(node, ast.operator | ast.unaryop)}
        if signs - {_NODES[sign] for sign in self.operations}:
            return f"{expression} uses an operation that is not allowed"
        return None if value == self.target else f"{expression} is {number_text(value)}"


async def read_rules(ask: Ask, question: str) -> Rules | None:
    """None for any other kind of problem, and for rules whose numbers are not the question's."""
    given, blanks = numbers_in(question), {"question": question}
    if not 3 <= len(given) <= 2 * _MAX_NUMBERS:
        return None
    # Asked for rules outright, a small model finds some in any word problem.
    if (await ask(Request("kind", blanks, 8, schema={"enum": ["amount", "way"]}))).value != "way":
        return None
    number = {"enum": [int(value) if value.denominator == 1 else float(value) for value in dict.fromkeys(given)]}
    schema = object_of(
        numbers={"type": "array", "items": number, "minItems": 2, "maxItems": _MAX_NUMBERS},
        target=number,
        operations={"type": "array", "items": {"enum": list(_SIGN_OF)}, "minItems": 1, "maxItems": len(_SIGN_OF)},
        use_all={"type": "boolean"},
    )
    if not (read := (await ask(Request("rules", blanks, 128, schema=schema))).value):
        return None
    target, *numbers = (Fraction(str(value)) for value in (read["target"], *read["numbers"]))
    if Counter([target, *numbers]) - Counter(given):
        return None
    operations = "".join(sign for name, sign in _SIGN_OF.items() if name in read["operations"])
    return Rules(tuple(numbers), target, operations, read["use_all"])


@dataclass(frozen=True, order=True)
class Quantity:
    value: Fraction
    expression: str = field(compare=False)

    def __str__(self) -> str:
        return str(self.value) if self.value.denominator == 1 else f"({self.value})"


@dataclass(frozen=True)
class Stock:
    """What is left to use. Two ways to the same values are one state."""

    left: tuple[Quantity, ...]
    moves: tuple[str, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return f"{self.moves[-1]} (left: {', '.join(map(str, self.left))})"


class Quantities:
    """The model picks among the legal moves and rates what they leave. Code calculates, and never picks one."""

    def __init__(self, ask: Ask, rules: Rules) -> None:
        self._ask = ask
        self._rules = rules
        self._tried: defaultdict[Stock, set[str]] = defaultdict(set)
        self.start = Stock(tuple(sorted(Quantity(number, number_text(number)) for number in rules.numbers)))

    async def propose(self, state: Stock) -> list[Stock]:
        legal, tried = self._moves(state), self._tried[state]
        untried, is_last = [move for move in legal if move not in tried], len(state.left) == 2
        # A model that sees no way to finish at once finds one later only by trying everything.
        if not untried or (is_last and tried):
            return []
        count = 1 if is_last else min(_BRANCHES, len(untried))
        schema = {"type": "array", "items": {"enum": untried}, "minItems": count, "maxItems": count}
        chosen = (await self._ask(Request("moves", self._blanks(state), 16 * count, schema=schema))).value or []
        children = [legal[move] for move in chosen]
        tried.update(move for move, child in legal.items() if child in children)
        return children

    async def score(self, state: Stock) -> float:
        # Asking for the last move costs hardly more than asking for a rating.
        if self.is_solved(state) or len(state.left) == 2:
            return 1.0
        if len(state.left) == 1:
            return 0.0
        request = Request("rate_stock", self._blanks(state), 8, role="judge", schema={"enum": list(_RATINGS)})
        return _RATINGS[(await self._ask(request)).value or "likely"]

    def is_solved(self, state: Stock) -> bool:
        return self.answer(state) is not None

    def answer(self, state: Stock) -> str | None:
        if self._rules.use_all and len(state.left) > 1:
            return None
        made = [one.expression for one in state.left if one.value == self._rules.target and one.expression[0] == "("]
        return made[0][1:-1] if made else None

    def _moves(self, state: Stock) -> dict[str, Stock]:
        moves = {}
        for (i, first), (j, second) in permutations(enumerate(state.left), 2):
            rest = [other for k, other in enumerate(state.left) if k not in (i, j)]
            for sign in self._rules.operations:
                if sign != "/" or second.value:
                    value = _OPERATIONS[sign](first.value, second.value)
                    made = Quantity(value, f"({first.expression} {sign} {second.expression})")
                    move = f"{first} {sign} {second} = {made}"
                    moves[f"{first}{sign}{second}"] = Stock(tuple(sorted([*rest, made])), (*state.moves, move))
        return moves

    def _blanks(self, state: Stock) -> dict[str, str]:
        return {"target": number_text(self._rules.target), "numbers": ", ".join(map(str, state.left))}
