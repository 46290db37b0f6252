"""Has listed files uploaded for the job that reads them."""

import asyncio
import time
from collections.abc import Mapping

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileEntry, check_stored
from planloop_contracts.listed_files import FETCH_FOR_JOB, JobStamps
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus.connection import Bus
from planloop_runtime.settings import Settings

_PAUSE_SECONDS = 0.25


async def fetch_listed(
    bus: Bus, settings: Settings, task_id: str, token: str, clock: Allowance, files: Mapping[str, FileEntry]
) -> dict[str, str]:
    """Returns the digest of each one's content, by its stamp. The job's clock stands still meanwhile."""
    check_stored({path: entry.size for path, entry in files.items()}, settings, "what this step reads")
    wanted = {entry.digest: path for path, entry in files.items()}
    digests: dict[str, str] = {}
    heard_at = time.monotonic()
    with clock.paused():
        while stamps := [stamp for stamp in wanted if stamp not in digests]:
            uploads = await bus.request(FETCH_FOR_JOB, JobStamps(task_id=task_id, token=token, stamps=stamps))
            for stamp, problem in uploads.problems.items():
                raise PlanloopError(problem.code, f"{wanted[stamp]} {problem.message}")
            digests |= uploads.digests
            if not uploads.unanswered:
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at < settings.request_seconds:
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                raise PlanloopError(
                    "folder_unreachable",
                    f"{wanted[stamps[0]]} has not been uploaded, and the machine with its folder does not answer. "
                    "Rerun the task there without --detach",
                )
    return digests
