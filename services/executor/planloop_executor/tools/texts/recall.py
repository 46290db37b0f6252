"""Lets a plan look into its project's memory."""

from planloop_contracts.memory import MemoryKind
from planloop_contracts.tools import Guide
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_SHOWN = 5
_GUIDE = Guide(
    title="Recall earlier work on {subject}",
    summary="what earlier tasks found or learnt on a subject",
    listing="on_request",
    advanced=("kind",),
)


@tool(effects="none", guide=_GUIDE)
async def recall(step: StepContext, subject: str, kind: MemoryKind | None = None) -> str:
    """Finds what is remembered on a subject: results, lessons, episodes (changes of plan) and templates (plans)."""
    found = [memory for memory in await step.recall(subject) if memory.task_id != step.task_id or kind == "working"]
    lines = [f"{memory.kind}, on {memory.goal!r}: {memory.text}" for memory in found if kind in (None, memory.kind)]
    return "\n".join(lines[:_SHOWN]) or f"Nothing is remembered on {subject[:200]!r}."


TOOL = recall
