"""Knowledge: versioned records, found by their words."""

from planloop_contracts.endpoints import Record, RecordQuery
from planloop_ledger.store.database import Pool

_SHARED_WORDS = 0.6


def _searchable(text: str) -> str:
    return text[:10_000].replace("\0", " ")


async def put(pool: Pool, record: Record) -> Record:
    version = await pool.fetchval(
        """INSERT INTO records
           SELECT $1, $2, $3, coalesce(max(version), 0) + 1, to_tsvector('english', $4), $5
           FROM records WHERE (kind, project, key) = ($1, $2, $3) RETURNING version""",
        record.kind,
        record.project,
        record.key,
        _searchable(record.text),
        record.model_dump_json(),
    )
    return record.model_copy(update={"version": version})


async def search(pool: Pool, query: RecordQuery) -> list[Record]:
    """The newest versions that hold most of the query's words, best first."""
    rows = await pool.fetch(
        """WITH asked AS (SELECT tsvector_to_array(to_tsvector('english', $3)) AS words),
           newest AS (
               SELECT DISTINCT ON (key) * FROM records WHERE (kind, project) = ($1, $2) ORDER BY key, version DESC
           ), scored AS (
               SELECT record, version,
                      (length(newest.words) - length(ts_delete(newest.words, asked.words)))::float
                      / greatest(cardinality(asked.words), 1) AS share
               FROM newest, asked
           )
           SELECT record, version FROM scored WHERE share >= $4 ORDER BY share DESC LIMIT $5""",
        query.kind,
        query.project,
        _searchable(query.text),
        _SHARED_WORDS,
        query.limit,
    )
    return [Record.model_validate_json(record).model_copy(update={"version": version}) for record, version in rows]
