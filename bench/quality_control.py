"""The tree search with dice in place of the model: what the code alone achieves, in as many calls."""

from fractions import Fraction
from pathlib import Path
from random import Random

from quality_arms import Arm
from quality_items import Item
from quality_results import Result

from planloop_reasoning.asking import Request, Response, TokenBudget
from planloop_reasoning.quantities import Quantities, Rules
from planloop_reasoning.search import search

# What SmolLM3 writes for each.
_RULES_TOKENS, _MOVE_TOKENS, _RATING_TOKENS = 23, 4, 3


async def random_search(arm: Arm, item: Item, seed: int = 0) -> Result:
    random = Random(f"{item.id} {seed}")

    async def dice(request: Request) -> Response:
        assert request.schema
        if "enum" in request.schema:
            return Response(tokens=_RATING_TOKENS, value=random.choice(request.schema["enum"]))
        moves = random.sample(request.schema["items"]["enum"], request.schema["maxItems"])
        return Response(tokens=1 + _MOVE_TOKENS * len(moves), value=moves)

    assert arm.reason
    ask = TokenBudget(dice, arm.reason["budget"] - _RULES_TOKENS)
    rules = Rules(tuple(map(Fraction, item.check["numbers"])), Fraction(item.check["target"]), "+-*/", use_all=True)
    space = Quantities(ask, rules)
    found = await search(space, space.start, "best", lambda: ask.spent, lambda _: None)
    answer = (found and space.answer(found)) or ""
    written = arm.reason["budget"] - ask.left
    return Result(answer, item.grade(answer, Path()), 0, 0, written, error=None if found else "found nothing")
