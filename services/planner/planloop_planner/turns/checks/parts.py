"""A second opinion on what a goal asks for. Among tools and files, a small model takes many a change for a question."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from planloop_contracts.words import mentions
from planloop_planner.job import PlanJob
from planloop_planner.turns.checks.closed import ask_for_list, either
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.schema import Wants
from planloop_planner.turns.sources import guide_of
from planloop_planner.turns.steps import has_effects, paths_in
from planloop_workspace.documents.formats import is_picture
from planloop_workspace.tables.formats import is_table_only

_KINDS = ("tell", "save", "edit", "outside")
_PART = rf"[^:;\n]{{1,40}}: ({'|'.join(_KINDS)})"


class Part(NamedTuple):
    action: str
    kind: str

    @property
    def writes(self) -> bool:
        return self.kind in ("save", "edit")


async def parts_beside(turn: Turn, job: PlanJob) -> list[Part]:
    """The goal's parts, where they could show that this turn does too little. The model is shown only the goal."""
    if not _needs_parts(turn, job):
        return []
    pairs = (each.rpartition(":") for each in await ask_for_list(job, "parts", _PART))
    return [Part(action.strip(), kind.strip()) for action, _, kind in pairs if kind.strip() in _KINDS]


def _needs_parts(turn: Turn, job: PlanJob) -> bool:
    """Whether it is a first turn on a folder that would write nothing, or save a result where a change may be meant."""
    is_first = job.files.manifest and not (job.finished or job.request.failures)
    if not (job.model.profile.has("parts") and is_first and any(tool.guide.writes for tool in job.tools.values())):
        return False
    only_tells = all(each.kind == "tell" for each in turn.wanted)
    return (only_tells and not any(has_effects(step, job) for step in turn.steps)) or _makes_a_copy(turn, job)


def _makes_a_copy(turn: Turn, job: PlanJob) -> bool:
    """Whether all that it lists is a file under a name of its own, while the goal names a table that is there."""
    made = [each.what for each in turn.wanted if each.kind == "make"]
    if len(made) != len(turn.wanted) or len(made) != 1 or made[0] in job.goal or is_picture(made[0]):
        return False
    read = (path for step in turn.steps for path in paths_in(step, guide_of(step, job).reads))
    return any(is_table_only(path) and mentions(job.goal, path) for path in read)


async def check_parts(turn: Turn, job: PlanJob) -> AsyncIterator[Narrowing]:
    """A finding with no hint only warns."""
    parts = await parts_beside(turn, job)
    if not (writing := [part for part in parts if part.writes]):
        return
    wanted = {"tell": "tell", "save": "make a file", "edit": "change a file"}
    hint = "the goal asks to: " + "; ".join(f"{p.action} ({wanted[p.kind]})" for p in parts if p.kind in wanted)
    if all(each.kind == "tell" for each in turn.wanted):
        warning = f'No file was made or changed, though the goal seems to ask for that: "{writing[0].action}".'
        if all(part.kind == "save" for part in writing):
            yield Narrowing(hint, warning, fewest_steps=1, wants="more")
        elif not _only_edits(parts):
            yield Narrowing("", warning, lingers=True)
        # The list often calls a question an edit, and a change that nobody asked for is the worse fault.
        elif await either(job, "change_or_reply") == "change":
            warning = "The model was not sure whether you want an answer or a change, so check which you got."
            yield Narrowing(hint, warning, fewest_steps=1, wants="a change", lingers=True)
    elif _only_edits(parts):
        warning = "The model was not sure whether you want a new file or a change to yours, so check which it did."
        yield Narrowing(hint, warning, fewest_steps=1, wants="a change", lingers=True)


def wants_of(parts: Sequence[Part]) -> Wants | None:
    """What the next checklist is held to. Parts that only end in an edit are wrong too often to force one."""
    if not any(part.writes for part in parts):
        return None
    return "a change" if parts[0].writes and _only_edits(parts) else "more"


def _only_edits(parts: Sequence[Part]) -> bool:
    return {part.kind for part in parts if part.writes} == {"edit"}
