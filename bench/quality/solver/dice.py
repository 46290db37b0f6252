"""The tree search with dice in place of the model: what the code alone achieves, in as many calls."""

import argparse
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from fractions import Fraction
from pathlib import Path
from random import Random

from bench.quality.data import Item
from bench.quality.results import Attempt, Run
from planloop_contracts.base import PlanloopError
from planloop_reasoning.asking import Request, Response, TokenBudget
from planloop_reasoning.quantities import Quantities, Rules
from planloop_reasoning.search import search

# What SmolLM3 writes for each.
_RULES_TOKENS, _MOVE_TOKENS, _RATING_TOKENS = 23, 4, 3


@asynccontextmanager
async def dice(options: argparse.Namespace, _: Run) -> AsyncIterator[Callable[[Item, Path], Awaitable[Attempt]]]:
    if "budget" not in options.args:
        raise PlanloopError("bad_input", "--solver dice needs --args '{budget: TOKENS}'")
    yield lambda item, _: _random_search(item, options.args["budget"])


async def _random_search(item: Item, budget: int) -> Attempt:
    if item.check.get("type") != "game24":
        raise PlanloopError("bad_input", f"dice play only the Game of 24, which {item.set} is not")
    random = Random(f"{item.id} 0")

    async def roll(request: Request) -> Response:
        assert request.schema
        if "enum" in request.schema:
            return Response(tokens=_RATING_TOKENS, value=random.choice(request.schema["enum"]))
        moves = random.sample(request.schema["items"]["enum"], request.schema["maxItems"])
        return Response(tokens=1 + _MOVE_TOKENS * len(moves), value=moves)

    ask = TokenBudget(roll, budget - _RULES_TOKENS)
    rules = Rules(tuple(map(Fraction, item.check["numbers"])), Fraction(item.check["target"]), "+-*/", use_all=True)
    space = Quantities(ask, rules)
    found = await search(space, space.start, "best", lambda: ask.spent, lambda _: None)
    answer = (found and space.answer(found)) or ""
    return Attempt(answer, tokens_written=budget - ask.left, error=None if found else "found nothing")
