"""Solved questions, which show a model how earlier ones on the same data were answered."""

from collections.abc import Callable

from planloop_contracts.memory import Memory
from planloop_memory.meaning import nearest
from planloop_memory.recall import MemoryStore, is_usable
from planloop_runtime.settings import Settings

_FETCHED = 300
_COMPARED = 30
_SHOWN = 3


async def examples_for(
    store: MemoryStore, project: str, question: str, fits: Callable[[Memory], bool], settings: Settings
) -> list[Memory]:
    """The few that are nearest to the question, of those that fit its data. The nearest comes first."""
    if not settings.remembers(project):
        return []
    found = await store.find("example", project=project, text=question, limit=_FETCHED)
    fitting = [each for each in found if is_usable(each, settings.protected) and fits(each)][:_COMPARED]
    ranked = await nearest(question, fitting, lambda example: example.goal, settings)
    return [example for example, _ in ranked[:_SHOWN]]
