"""Which blobs a claimed job may read: the files that it sees, and the results that it is given."""

from collections.abc import Iterator

from planloop_contracts.base import Message
from planloop_contracts.content import BlobRef
from planloop_contracts.files import FileEntry
from planloop_contracts.jobs import Assignment
from planloop_ledger.api.routes import Ledger
from planloop_ledger.core.assignments import assignment_for
from planloop_ledger.core.state import Job, TaskState
from planloop_ledger.store import holdings

_SNAPSHOTS_KEPT, _CLAIMS_KEPT = 16, 256
_paths_by_digest: dict[str, dict[str, list[str]]] = {}
"""Of the latest snapshots, since each of a for_each's many items asks for one file."""
_allowed: dict[str, set[str]] = {}
"""By token, for the latest claims, since a large blob is asked for piece by piece."""


async def unseen_by(state: TaskState, job: Job, digests: set[str], ledger: Ledger) -> set[str]:
    """Those of the digests that it may not read."""
    if len(_allowed) > _CLAIMS_KEPT:
        del _allowed[next(iter(_allowed))]
    if digests <= (allowed := _allowed.setdefault(job.token or "", set())):
        return set()
    assignment = assignment_for(state, job, ledger.term.context())
    step = state.steps.get(job.id.step_id or "")
    calls = [output.result for call in (step and step.calls) or () if (output := state.steps[call].output)]
    allowed.update(blob.digest for blob in _blobs_in([assignment.changes, assignment.request, calls]))
    snapshot = _index_of(state, assignment)
    # A path among the changes was replaced, deleted, or withheld as protected.
    allowed.update(each for each in digests if any(path not in assignment.changes for path in snapshot.get(each, ())))
    # The digest of a listed file's content is in no event. The ledger noted it when the file was uploaded.
    if snapshot and (others := [each for each in digests - allowed if each not in snapshot]):
        allowed |= await holdings.held_by(ledger.pool, state.id, others)
    return digests - allowed


def _blobs_in(value: object) -> Iterator[BlobRef | FileEntry]:
    if isinstance(value, BlobRef | FileEntry):
        yield value
    elif isinstance(value, Message | dict | list):
        parts = vars(value) if isinstance(value, Message) else value
        for inner in parts.values() if isinstance(parts, dict) else parts:
            yield from _blobs_in(inner) if not isinstance(inner, str | int | None) else ()


def _index_of(state: TaskState, assignment: Assignment) -> dict[str, list[str]]:
    if (key := assignment.snapshot) is None:
        return {}
    if key not in _paths_by_digest:
        if len(_paths_by_digest) >= _SNAPSHOTS_KEPT:
            del _paths_by_digest[next(iter(_paths_by_digest))]
        index = _paths_by_digest[key] = {}
        for path, entry in state.origin.snapshot.items():
            index.setdefault(entry.digest, []).append(path)
    return _paths_by_digest[key]
