"""Findings that narrow the next try's schema. Told of a fault only in words, a small model makes it again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import Step
from planloop_contracts.tools import Need, ToolSpec
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.checklist import steps_lacking
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.schema import Wants, with_fixed
from planloop_planner.turns.sources import fills_templates, guide_of
from planloop_planner.turns.steps import has_effects, paths_in
from planloop_runtime.inference.checked import Finding
from planloop_workspace.tables.formats import format_of, is_table_only

_RESULT_FIRST = r"^\{\{[a-z][0-9]?\}\}\s[^{}]{1,400}$"
_GRIDS = ("delimited", "spreadsheet")


@dataclass(frozen=True)
class Narrowing(Finding):
    barred_tool: str = ""
    fewest_steps: int = 0
    """With any, the next reply may not give up."""
    opens: Need | None = None
    """What the next reply's first step must work on."""
    begins: Step | None = None
    """The tool of that first step, and arguments that it must have."""
    goes_on: tuple[Step, ...] = ()
    """The same of all the later steps."""
    shows_result: bool = False
    """A later step that has only its request to go by must begin that with a result."""
    wants: Wants | None = None
    hands_on: bool = False
    """That first step must be of a tool that takes a request."""
    lingers: bool = False
    """Its warning goes with later steps too, since the reply that it doubted may have been right."""

    def openings(self, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
        """Those of the tools that the next reply may begin with."""
        if not self.begins:
            return [tool for tool in tools if self._lets_begin(tool)]
        return _held_to(self.begins, tools)

    def sequels(self, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
        """Those of the tools that it may go on with."""
        return list(map(_after_a_result, tools) if self.shows_result else tools)

    def later_steps(self, tools: Sequence[ToolSpec]) -> list[list[ToolSpec]]:
        """Those of the tools that each step after the first must use, if it says so."""
        held = [_held_to(step, tools) for step in self.goes_on]
        return held if all(held) else []

    def _lets_begin(self, tool: ToolSpec) -> bool:
        if self.hands_on and not tool.guide.request:
            return False
        return not self.opens or (tool.uses_files and (self.opens == "files" or self.opens in tool.guide.needs))


def _held_to(step: Step, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    fitting = [tool for tool in tools if tool.name == step.tool]
    for name, value in step.args.items():
        fitting = [with_fixed(tool, name, value) for tool in fitting]
    return fitting


def _after_a_result(tool: ToolSpec) -> ToolSpec:
    if not (request := tool.guide.request) or tool.guide.needs or not tool.uses_model:
        return tool
    arguments = tool.arguments | {request: {"type": "string", "pattern": _RESULT_FIRST}}
    return tool.model_copy(update={"parameters": tool.parameters | {"properties": arguments}})


KEEP_TO_FILES = Narrowing(
    "look in the file first", "The model gave up without opening the file.", fewest_steps=1, opens="files"
)


def in_force(narrowings: Sequence[Narrowing], spent: Sequence[Narrowing]) -> list[Narrowing]:
    """Unless it keeps a step, each holds for one try. The model is then free to give up, or to do without the files."""
    holding = [each for each in narrowings if each.begins or each not in spent]
    # Steps that were kept for an answer do not lead to a change.
    return holding[max((n for n, each in enumerate(holding) if each.wants == "a change"), default=0) :]


def handed_on(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """Faulty steps that change a folder file by file. A further try hands the whole request to one tool."""
    by_hand = len(turn.steps) > 1 and not any(guide_of(step, job).asks_the_files for step in turn.steps)
    if by_hand and _is_for_a_folder(turn) and not job.finished:
        yield Narrowing("", fewest_steps=1, wants="a change", hands_on=True)


def _is_for_a_folder(turn: Turn) -> bool:
    return len(turn.wanted) == 1 and turn.wanted[0].kind != "tell" and turn.wanted[0].what.endswith("/")


def kept_of(turn: Turn, job: PlanJob, check: Callable[[Turn, PlanJob], Sequence[Finding]]) -> Iterator[Narrowing]:
    """What a further try must keep. Asked again, a small model gives up, guesses, or drops a sound step."""
    first = turn.steps[0]
    if job.finished or not (_is_for_a_folder(turn) or guide_of(first, job).reads):
        return

    def is_sound(steps: list[Step]) -> bool:
        try:
            return not check(replace(turn, steps=steps), job)
        except PlanloopError:
            return False

    is_question = not has_effects(first, job) and job.tools[first.tool or ""].uses_model
    # To make a file that is there is mostly a change that was mistaken, and then the whole plan is wrong.
    is_mistaken = any(each.kind == "make" and each.what in job.files.manifest for each in turn.wanted)
    if is_question and not is_mistaken and not is_sound(turn.steps) and is_sound([first]):
        yield Narrowing("", fewest_steps=1 + (len(turn.wanted) > 1), begins=first, wants=tuple(turn.wanted) or None)
    else:
        yield replace(KEEP_TO_FILES, hint="")


def check_prose_as_table(turn: Turn, job: PlanJob, look: Look) -> Iterator[Narrowing]:
    """A tool for tables on a document that holds none."""
    for place, step in enumerate(turn.steps):
        guide = guide_of(step, job)
        prose = look.prose - look.templates if fills_templates(guide) else look.prose
        texts = sorted(prose.intersection(paths_in(step, guide.reads)))
        if texts and guide.request and guide.needs == ("tables",):
            hint, warning = f"{texts[0]} is a text, and holds no table", f"{texts[0]} seems to hold no table."
            yield Narrowing(hint, warning, fewest_steps=1, opens=None if place else "texts")


def check_table_as_text(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """A small model's edit or comparison of tables as if they were texts."""
    for place, step in enumerate(turn.steps) if job.model.profile.has("checklist") else ():
        guide = guide_of(step, job)
        paths = paths_in(step, guide.reads)
        are_tables = paths and all(is_table_only(path) and format_of(path) in _GRIDS for path in paths)
        if guide.for_tables in job.tools and are_tables:
            files = {name: value for name, value in step.args.items() if name in guide.reads}
            instead = Step(id=step.id, tool=guide.for_tables, args=files)
            hint = f"{paths[0]} is a table; use {guide.for_tables}"
            warning = f"{paths[0]} is taken as a text, whatever the column, so check the result."
            yield Narrowing(hint, warning, barred_tool=step.tool or "", begins=None if place else instead)


def check_size(turn: Turn, job: PlanJob, most_steps: int) -> Iterator[Narrowing]:
    if len(turn.steps) < (needed := len(turn.steps) + steps_lacking(turn, job)) <= most_steps:
        hint = "it needs a step for each thing that is wanted, and one that saves each file"
        warning = "The first plan had too few steps for all that the goal asks, so check that no part is left out."
        yield Narrowing(hint, warning, fewest_steps=needed)
