"""A small model gives up before it has tried. It takes the one row that it is shown of a table for all of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planloop_contracts.tools import ToolSpec
from planloop_contracts.words import share_of
from planloop_planner.job import PlanJob
from planloop_planner.turns.checks.narrowing import KEEP_TO_FILES, Narrowing
from planloop_planner.turns.checks.parts import Part, wants_of
from planloop_planner.turns.replies import Turn

_TRY_THE_TOOLS = Narrowing(
    "use the tools above, in one step for each part of the goal",
    "The model first found no tool for this goal, so check that the steps do what you meant.",
    fewest_steps=1,
    lingers=True,
)
_NAME_IN_GOAL = 0.3


def check_giving_up(turn: Turn, job: PlanJob, ranked: list[ToolSpec], parts: Sequence[Part]) -> Iterator[Narrowing]:
    """Doubts a first turn's `cannot` where the files, or one of the user's own tools, could help."""
    if job.finished or job.request.failures or not job.model.profile.has("act_first"):
        return
    # Made to try, it would take another file for one that is missing.
    names = (word.lstrip("'\"`(").rstrip(".,;:'\"`)") for word in turn.text.split())
    misses_a_file = any(name.rpartition(".")[0].strip("*") and name in job.goal for name in names)
    is_for_files = parts and all(part.kind != "outside" for part in parts) and not misses_a_file
    if is_for_files or any("." in path and path in turn.text for path in job.files.manifest):
        yield replace(KEEP_TO_FILES, wants=wants_of(parts), hands_on=bool(parts))
    elif any(share_of(tool.name, job.goal) >= _NAME_IN_GOAL for tool in ranked):
        yield _TRY_THE_TOOLS
