"""Tools that the prompt does not teach, and which of them fit a goal."""

import math
import re
from collections import Counter

from planloop_contracts.tools import ToolSpec
from planloop_planner.wording import key_words

_SHOWN = 5
_SHARE_OF_BEST_FIT = 0.3


def fitting(tools: list[ToolSpec], goal: str) -> list[ToolSpec]:
    """All of a few. Of many, those that share rare words with the goal, in their names above all."""
    if len(tools) <= _SHOWN:
        return tools
    wanted = key_words(goal)
    words = {t.name: key_words(f"{_spaced(t.name)} {t.description} {' '.join(t.arguments)}") for t in tools}
    counts = Counter(word for held in words.values() for word in held)

    def fit(tool: ToolSpec) -> float:
        shared = [*(words[tool.name] & wanted), *(key_words(_spaced(tool.name)) & wanted)]
        return sum(math.log(len(tools) / counts[word]) for word in shared) + 100 * (tool.name in goal)

    best = sorted(tools, key=fit, reverse=True)[:_SHOWN]
    enough = _SHARE_OF_BEST_FIT * (fit(best[0]) % 100)
    return [tool for tool in best if fit(tool) > enough]


def is_asked_for(tool: ToolSpec, goal: str) -> bool:
    """Whether the goal has most of the words of its name, or several of its description."""
    return is_named_in(tool, goal) or len(key_words(tool.description) & key_words(goal)) > 2


def is_named_in(tool: ToolSpec, goal: str) -> bool:
    name = key_words(_spaced(tool.name))
    return 2 * len(name & key_words(goal)) > len(name)


def bears_on(tool: ToolSpec, goal: str) -> bool:
    return is_asked_for(tool, goal) or len(key_words(f"{_spaced(tool.name)} {tool.description}") & key_words(goal)) > 1


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
