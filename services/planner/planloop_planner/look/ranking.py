"""Which files a goal is likeliest to be about."""

from collections.abc import Mapping

from planloop_contracts.files import composed


def is_named(path: str, goal: str) -> bool:
    return composed(path.rpartition("/")[2]).casefold() in composed(goal).casefold()


def scores(texts: Mapping[str, str], goal: str) -> dict[str, float]:
    """The BM25 score of each path, with its text."""
    from planloop_runtime.search.ranking import rank

    ranked = dict(rank(goal, [f"{path} {text}" for path, text in texts.items()]))
    return {path: ranked[place] for place, path in enumerate(texts)}
