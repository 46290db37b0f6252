"""The tool that finds passages for a query, and what the text tools say when they find none."""

import asyncio

from planloop_catalog.models import SEARCH_MODEL
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_executor.tools.texts.passages import within
from planloop_runtime.inference.profiles import SMALL
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

LEAST_SHARE = 0.4
"""Of the best passage's score, for another to be worth reading."""
WORDS_ONLY = "searched by words only, not by meaning"
_GUIDE = Guide(
    title="Search the texts for {query}",
    summary="the passages on a subject, word for word",
    listing="on_request",
    needs=("texts",),
)


@tool(effects="none", uses_files=True, guide=_GUIDE)
async def search(step: StepContext, query: str) -> str:
    """Finds the passages of the workspace's texts and documents that best match a query, by words and by meaning."""
    # It loads numpy, which a service that never searches can do without.
    from planloop_executor.tools.texts.indexing import open_library

    library = await open_library(step)
    ranked = await asyncio.to_thread(library.ranked, query)
    room = (step.model.profile if step.model else SMALL).result_tokens
    if not (found := within((passage for passage, score in ranked.items() if score >= LEAST_SHARE), room)):
        return nothing_found(
            step, f'no passage matches "{query[:200]}"', bool(library.passages and not library.embedder)
        )
    for passage in found:
        step.cite(passage.path, passage.place)
    files = list(dict.fromkeys(passage.path for passage in found))
    step.evidence.append(Evidence(files=files, notes=[] if library.embedder else [WORDS_ONLY]))
    return "\n\n".join(f"{passage.path}, {passage.place}:\n{passage.text}" for passage in found)


def nothing_found(step: StepContext, why: str, by_words_only: bool) -> str:
    """Here a search by words alone may be the cause, so the person is told, unless they chose it."""
    if by_words_only and step.settings.search_by_meaning:
        step.warn(f"The files were {WORDS_ONLY}: `planloop models install {SEARCH_MODEL.name}` adds that.")
    return step.found_nothing(why)
