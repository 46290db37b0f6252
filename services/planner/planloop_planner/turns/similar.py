"""Worked plans for goals like this one. A small model follows the last example that it read more than the others."""

import asyncio
from functools import lru_cache
from typing import TYPE_CHECKING

from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.prefix import Example, fitting_examples
from planloop_planner.turns.tools import Offer
from planloop_runtime.inference.profiles import Profile
from planloop_runtime.prompts import load_prompt

if TYPE_CHECKING:
    from planloop_runtime.search.embedding import Embedder
    from planloop_runtime.search.ranking import Corpus

_CONDITION = "similar"
_LEAST_SCORE, _LEAST_SCORE_BY_WORDS = 0.55, 0.19
_GOAL_CHARACTERS = 400


async def similar_plan(job: PlanJob, look: Look, offer: Offer, profile: Profile) -> Example | None:
    """The closest example for a first turn on a folder, unless that is one which the prompt's prefix has."""
    if not (profile.has("similar_plans") and look.holds) or job.finished:
        return None
    # It loads numpy, which a planner that only sees supplied plans can do without.
    from planloop_runtime.search.embedding import load_embedder

    template = load_prompt("planloop_planner", "plan")
    shown = set(fitting_examples(template, look.holds, offer, profile))
    examples = [each for each in fitting_examples(template, {*look.holds, _CONDITION}, offer, profile) if each.acts]
    # Documents may hold rows too, but a plan for a table's file would mislead the model about them.
    if not _lists_a_table(look.text):
        examples = [each for each in examples if not _lists_a_table(each.question)]
    if not examples:
        return None
    embedder = await load_embedder(job.settings, wait_seconds=0)
    best = await asyncio.to_thread(_closest, job.goal[:_GOAL_CHARACTERS], tuple(examples), embedder)
    return None if best in shown else best


def _lists_a_table(listing: str) -> bool:
    return any(line.startswith("Table") for line in listing.splitlines())


@lru_cache(maxsize=16)
def _closest(goal: str, examples: tuple[Example, ...], embedder: "Embedder | None") -> Example | None:
    corpus = _corpus(tuple(each.goal for each in examples), embedder)
    scores = corpus.scores(goal, embedder)
    best = int(scores.argmax())
    if embedder is None or corpus.vectors is None:
        return examples[best] if scores[best] >= _LEAST_SCORE_BY_WORDS else None
    # A goal in another language shares no word, and so cannot reach that score.
    is_close = scores[best] >= _LEAST_SCORE or corpus.vectors[best] @ embedder.embed([goal])[0] >= _LEAST_SCORE
    return examples[best] if is_close else None


@lru_cache(maxsize=16)
def _corpus(goals: tuple[str, ...], embedder: "Embedder | None") -> "Corpus":
    from planloop_runtime.search.ranking import Corpus

    return Corpus.of(goals, embedder.embed(goals) if embedder else None)
