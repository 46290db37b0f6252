"""Blobs and knowledge, which are stored outside the commit loop."""

from planloop_contracts import endpoints
from planloop_contracts.endpoints import (
    BlobQuery,
    Digests,
    Nothing,
    PieceQuery,
    Pieces,
    Record,
    RecordCount,
    RecordList,
    RecordQuery,
)
from planloop_contracts.storage import FIND_DELETED, PRUNE, Prune, Pruned, TaskIds
from planloop_ledger import retention
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.store import blobs, records, tasks

routes = Routes()


@routes.answer(endpoints.MISSING_BLOBS)
async def missing_blobs(ledger: Ledger, request: BlobQuery) -> Digests:
    return Digests(digests=await blobs.missing(ledger.pool, request.digests, keep=request.keep))


@routes.answer(endpoints.PUT_PIECES)
async def put_pieces(ledger: Ledger, request: Pieces) -> Nothing:
    await blobs.put(ledger.pool, request.pieces)
    return Nothing()


@routes.answer(endpoints.GET_PIECES)
async def get_pieces(ledger: Ledger, query: PieceQuery) -> Pieces:
    return Pieces(pieces=await blobs.get(ledger.pool, query.wanted))


@routes.answer(PRUNE)
async def prune(ledger: Ledger, request: Prune) -> Pruned:
    return await retention.prune_older_than(ledger.pool, request.days)


@routes.answer(FIND_DELETED)
async def find_deleted(ledger: Ledger, query: TaskIds) -> TaskIds:
    return TaskIds(task_ids=await tasks.absent(ledger.pool, query.task_ids))


@routes.answer(endpoints.PUT_RECORD, endpoints.NOTE_USE)
async def put_record(ledger: Ledger, record: Record) -> Record:
    return await records.put(ledger.pool, record)


@routes.answer(endpoints.FIND_RECORDS)
async def find_records(ledger: Ledger, query: RecordQuery) -> RecordList:
    return RecordList(records=await records.find(ledger.pool, query))


@routes.answer(endpoints.DELETE_RECORDS)
async def delete_records(ledger: Ledger, query: RecordQuery) -> RecordCount:
    return RecordCount(count=await records.delete(ledger.pool, query))
