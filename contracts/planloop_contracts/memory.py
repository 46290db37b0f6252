"""What a project remembers."""

from datetime import datetime
from typing import Literal

from pydantic import AliasChoices, Field, computed_field

from planloop_contracts.base import Message
from planloop_contracts.plan import Plan
from planloop_contracts.task import Deliverable

MemoryKind = Literal["rule", "lesson", "episode", "template", "result", "example", "working"]
KNOWN = "known"
"""The strategy of a plan that came from memory."""
_MISSES_TO_RETIRE = 3


class Dependencies(Message):
    """The files that a memory rests on, as they were."""

    files: list[str] = []
    shapes: list[str] = []
    """Of each file or glob, in the plan's order. A plan fits other files of the same shapes."""
    tables: dict[str, str] = {}
    """For an example: the shape of each table that its query names."""
    rivals: str | None = None
    """A digest of the names of the other files, which the planner might have chosen instead."""
    created: dict[str, str] = {}
    """The task's new files, with their digests."""
    tools: list[str] = []
    """All that there were. A new one may serve the goal better."""
    open_ended: bool = False
    """Any file in the workspace may bear on the result."""
    contents: str = ""
    """A digest of all that the result rests on."""


class Memory(Message):
    id: str
    kind: MemoryKind
    project: str
    task_id: str | None
    """The task that it comes from, and is deleted with."""
    goal: str
    text: str
    """The rule, the advice, the change, the plan's outline, the answer or an example's query."""
    source: Literal["run", "person", "pattern"] = "run"
    answer: str | None = None
    """For a person's correction, its words that give the right answer."""
    always: bool = False
    """For a rule: it holds for every request."""
    cause: str | None = None
    failed: tuple[str, str] | None = None
    """For an episode, the tool and its error's code."""
    cured_by: list[str] = []
    lasts_until: datetime | None = None
    plan: Plan | None = None
    final: bool = True
    """Whether the plan's last step gives the answer. If not, the planner goes on from its results."""
    wanted: list[Deliverable] = []
    dependencies: Dependencies = Field(Dependencies(), validation_alias=AliasChoices("dependencies", "footing"))
    """Records that earlier releases stored call it `footing`."""
    outcomes: dict[str, bool] = {}
    """The latest tasks that used it, and whether each went well."""
    withdrawn: bool = False
    """A person rated it bad."""
    updated_at: datetime | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def retired(self) -> bool:
        """It is still listed, and no longer recalled."""
        if self.kind == "rule":
            return False
        helped = sum(self.outcomes.values())
        missed = len(self.outcomes) - helped
        if self.kind == "template":
            return self.withdrawn or 2 * missed > helped or list(self.outcomes.values())[-2:] == [False, False]
        return self.withdrawn or (missed >= _MISSES_TO_RETIRE and missed > helped and not self.is_corrected_answer)

    @property
    def is_corrected_answer(self) -> bool:
        """It stays true however often a model overlooks it."""
        return (self.kind, self.source) == ("result", "person")
