"""Has listed files uploaded by their holders: for a job only those that it sees, and never one of another task."""

from collections import defaultdict
from collections.abc import Iterable

from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.files import FileEntry, overlay
from planloop_contracts.listed_files import (
    FETCH_FOR_JOB,
    FETCH_FOR_TASK,
    JobStamps,
    Stamps,
    TaskStamps,
    Uploads,
    holder_subject,
)
from planloop_ledger.api.queries import stored_state
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.core.assignments import assignment_under
from planloop_ledger.engine.batch import Batch
from planloop_ledger.store import blobs

routes = Routes()
_WAIT_SECONDS = 10


@routes.answer(FETCH_FOR_JOB)
async def fetch_for_job(ledger: Ledger, request: JobStamps) -> Uploads:
    async def seen_by_job(batch: Batch) -> Iterable[FileEntry]:
        state = ledger.term.states.get(request.task_id)
        assignment = state and assignment_under(request.token, state, batch.context)
        if not (state and assignment and assignment.snapshot):
            return ()
        return overlay(state.origin.snapshot, assignment.changes).values()

    return await _fetch(ledger, request, await ledger.term.run(seen_by_job, request.task_id))


@routes.answer(FETCH_FOR_TASK)
async def fetch_for_task(ledger: Ledger, request: TaskStamps) -> Uploads:
    state = ledger.term.states.get(request.task_id) or await stored_state(ledger, request.task_id)
    return await _fetch(ledger, request, state.origin.snapshot.values())


async def _fetch(ledger: Ledger, request: TaskStamps, visible: Iterable[FileEntry]) -> Uploads:
    holders = {entry.digest: entry.holder for entry in visible if entry.holder}
    by_holder: dict[str, list[str]] = defaultdict(list)
    for stamp in request.stamps:
        if stamp not in holders:
            raise PlanloopError("not_found", f"task {request.task_id} lists no such file for this reader")
        by_holder[holders[stamp]].append(stamp)
    digests: dict[str, str] = {}
    problems: dict[str, Problem] = {}
    unanswered = False
    for holder, stamps in by_holder.items():
        question = Stamps(stamps=stamps, upload=request.upload)
        if answer := await ledger.term.bus.ask_once(holder_subject(holder), question, Uploads, _WAIT_SECONDS):
            digests |= {stamp: answer.digests[stamp] for stamp in stamps if stamp in answer.digests}
            problems |= {stamp: answer.problems[stamp] for stamp in stamps if stamp in answer.problems}
        unanswered |= answer is None
    absent = set(await blobs.missing(ledger.pool, set(digests.values())))
    digests = {stamp: digest for stamp, digest in digests.items() if digest not in absent}
    await blobs.keep_for(ledger.pool, request.task_id, set(digests.values()))
    return Uploads(digests=digests, problems=problems, unanswered=unanswered)
