"""What became of each file."""

from collections.abc import Mapping
from typing import Literal

from planloop_contracts.base import Message, PlanloopError

Action = Literal["written", "deleted", "unchanged", "beside", "kept", "failed"]


class FileOutcome(Message):
    path: str
    action: Action
    message: str | None = None
    """For `beside`, `kept` and `failed`: what happened instead, and why. For `deleted`: where the file is kept."""
    source: str | None = None
    """For `written`: where the file was moved from."""

    @property
    def fell_short(self) -> bool:
        """Whether the path is not as it was meant to become."""
        return self.action in ("beside", "kept", "failed")


def with_sources(outcomes: list[FileOutcome], sources: Mapping[str, str]) -> list[FileOutcome]:
    """Marks the moves that happened. `sources` has the source of each that was meant to."""
    left = {outcome.path for outcome in outcomes if outcome.action in ("deleted", "written")}
    return [
        outcome.model_copy(update={"source": sources[outcome.path]})
        if outcome.action == "written" and sources.get(outcome.path) in left
        else outcome
        for outcome in outcomes
    ]


def failure(path: str, error: OSError | PlanloopError) -> FileOutcome:
    cause = error.message if isinstance(error, PlanloopError) else error.strerror or str(error)
    return FileOutcome(path=path, action="failed", message=f"cannot write {path}: {cause}")
