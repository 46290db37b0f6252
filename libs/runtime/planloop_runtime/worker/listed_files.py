"""Has listed files uploaded for the job that reads them."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import LARGE_BYTES, FileEntry, check_stored
from planloop_contracts.listed_files import FETCH_FOR_JOB, JobStamps
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus.connection import Bus
from planloop_runtime.settings import Settings
from planloop_runtime.worker.blob_cache import HeldBlobs
from planloop_workspace.listing import ListedFile, Listing

_PAUSE_SECONDS = 0.25


async def fetch_listed(
    bus: Bus,
    settings: Settings,
    task_id: str,
    token: str,
    clock: Allowance,
    files: Mapping[str, FileEntry],
    *,
    held: HeldBlobs,
) -> dict[str, str]:
    """Returns the digest of each one's content, by its stamp. The job's clock stands still meanwhile."""
    check_stored({path: entry.size for path, entry in files.items()}, settings, "what this step reads")
    wanted = {entry.digest: path for path, entry in files.items()}
    digests: dict[str, str] = {}
    with clock.paused():
        for file in await asyncio.to_thread(_listed_here, settings, files):
            assert file.digest
            digests[file.stamp] = file.digest
            held.find_nearby(file.digest, file.unchanged)
        heard_at = time.monotonic()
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


def _listed_here(settings: Settings, files: Mapping[str, FileEntry]) -> list[ListedFile]:
    """The large files that this home listed and that are unchanged, with their digests. They need no upload."""
    listing, found = Listing(settings.home), []
    if (large := [entry.digest for entry in files.values() if entry.size > LARGE_BYTES]) and listing.exists():
        for file in listing.find(large):
            # For any other, the holder says what is wrong, or knows of an earlier upload.
            with suppress(PlanloopError, OSError):
                file.unchanged()
                found.append(file.hashed())
        listing.keep_digests(found)
    return found
