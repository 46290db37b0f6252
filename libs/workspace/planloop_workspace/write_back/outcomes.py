"""What became of each file."""

from typing import Literal

from planloop_contracts.base import Message, PlanloopError

Action = Literal["written", "deleted", "unchanged", "beside", "kept", "failed"]


class FileOutcome(Message):
    path: str
    action: Action
    message: str | None = None
    """For `beside`, `kept` and `failed`: what happened instead, and why. For `deleted`: where the file is kept."""

    @property
    def fell_short(self) -> bool:
        """Whether the path is not as it was meant to become."""
        return self.action in ("beside", "kept", "failed")


def failure(path: str, error: OSError | PlanloopError) -> FileOutcome:
    cause = error.message if isinstance(error, PlanloopError) else error.strerror or str(error)
    return FileOutcome(path=path, action="failed", message=f"cannot write {path}: {cause}")
