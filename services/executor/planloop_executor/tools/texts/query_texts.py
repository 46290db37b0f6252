"""A question on texts: code finds the passages, the model answers from them, and code holds the answer to them."""

from planloop_contracts.files import matching
from planloop_contracts.tools import Guide
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.tables.formats import format_of

_GUIDE = Guide(
    title="Answer from the texts: {question}",
    summary="answers a question from notes and documents, with any arithmetic",
    listing="standing",
    request="question",
    needs=("texts",),
    reads=("path",),
    advanced=("path",),
)


@tool(effects="none", uses_model=True, uses_files=True, guide=_GUIDE)
async def query_texts(step: StepContext, question: str, path: str | None = None) -> str:
    """Answers a question from the workspace's texts and documents, or from those in one file, folder or glob.

    It searches, follows one note to another, calculates with the figures that it finds, and quotes its sources.
    """
    return await answer_from_texts(step, question, path)


async def answer_from_texts(step: StepContext, question: str, path: str | None = None) -> str:
    """`step.nothing` then tells whether the texts had no answer."""
    # These load numpy, which a service that never searches can do without.
    from planloop_executor.tools.texts.indexing import open_library
    from planloop_executor.tools.texts.rounds import Rounds, whole_tokens

    step.nothing = False
    library = await open_library(step, _texts(step, path), whole_tokens(step.model))
    return await Rounds(step, library, question).answer()


def _texts(step: StepContext, path: str | None) -> list[str]:
    """Tables are for `query_table`, unless there is nothing else."""
    manifest = step.files.manifest
    if path is not None:
        return [path] if path in manifest else matching(path, manifest) or [step.files.find(path)]
    is_text = [name for name in manifest if format_of(name) in (None, "json") or name.lower().endswith(".txt")]
    return is_text or list(manifest)
