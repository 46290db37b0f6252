"""Which requests this home's commands have printed, so that `approve` answers one that was read."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from planloop_contracts.task import ApprovalRequest

_KEPT_SECONDS = 30 * 24 * 3600


def note(home: Path, task_id: str, requests: Iterable[ApprovalRequest]) -> None:
    if not (lines := "".join(f"{request.id} {request.step_id or ''}\n" for request in requests)):
        return
    folder = home / "shown"
    # A home that cannot be written must not keep a task from being shown.
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / task_id).open("a", encoding="utf-8") as file:
            file.write(lines)
        for old in folder.iterdir():
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                old.unlink()


def shown(home: Path, *task_ids: str) -> dict[str, str]:
    """For each request of these tasks, its step, or an empty string."""
    found = {}
    for task_id in task_ids:
        with suppress(OSError):
            for line in (home / "shown" / task_id).read_text(encoding="utf-8").splitlines():
                request_id, _, found_step = line.partition(" ")
                found[request_id] = found_step
    return found
