"""Pages of tasks and of facts."""

from planloop_contracts import browsing as b
from planloop_contracts.base import PlanloopError
from planloop_contracts.events import Fact
from planloop_contracts.improvement import REPLAY_PROJECT
from planloop_ledger.store import damage
from planloop_ledger.store.database import Pool

_ENDED = "(status IN ('completed', 'failed', 'cancelled'))"
# Postgres has no text with NUL in it, so there each becomes a blank.
_WITHOUT_NUL = r"decode(replace(regexp_replace(encode(goal, 'hex'), '..', '\& ', 'g'), '00 ', '20'), 'hex')"
_GOAL_TEXT = rf"convert_from(CASE position('\x00'::bytea IN goal) WHEN 0 THEN goal ELSE {_WITHOUT_NUL} END, 'UTF8')"
_MATCHING = f"""(project = $1 OR $1::text IS NULL AND project <> $2) AND parent IS NOT DISTINCT FROM $3
                AND NOT EXISTS (SELECT FROM unnest($4::text[], $5::text[]) AS sought (word, pattern)
                                WHERE NOT (starts_with(id, word) OR {_GOAL_TEXT} ~ pattern))"""
_PRESENT = "(SELECT coalesce(max(position), 0) FROM events)"


def _in_any_case(word: str) -> str:
    """A regular expression, since what Postgres counts as a letter's other case depends on its locale."""
    cases = ({case for case in (each, each.lower(), each.upper()) if len(case) == 1} for each in word)
    return "".join("[" + "".join(f"\\U{ord(case):08x}" for case in sorted(both)) + "]" for both in cases)


async def search(pool: Pool, query: b.TaskSearch) -> b.TaskPage:
    words, after = query.text.split(), query.after
    terms = query.project, REPLAY_PROJECT, query.parent, words, [_in_any_case(word) for word in words]
    counts = await pool.fetch(f"SELECT status, count(*) FROM tasks WHERE {_MATCHING} GROUP BY 1", *terms)
    rows = await pool.fetch(
        f"""SELECT id, goal, status, project, parent, created_at, updated_at, unpulled, outcome, parts_left FROM tasks
            WHERE {_MATCHING} AND (status = ANY($6) OR cardinality($6) = 0)
                AND ($7::bool IS NULL OR (NOT {_ENDED}, created_at, id) < (NOT $7, $8, $9))
            ORDER BY {_ENDED}, created_at DESC, id DESC LIMIT $10""",
        *terms,
        query.statuses,
        *((after.ended, after.created_at, after.id) if after else (None, None, None)),
        query.limit + 1,
    )
    tasks = damage.summaries(rows[: query.limit])
    last = tasks[-1] if tasks and len(rows) > query.limit else None
    place = last and b.Place(ended=last.status.ended, created_at=last.created_at, id=last.id)
    return b.TaskPage(tasks=tasks, next=place, counts={row["status"]: row["count"] for row in counts})


async def project_use(pool: Pool, window: b.Window) -> b.ProjectPage:
    rows = await pool.fetch(
        f"""SELECT project, count(*) AS tasks, count(*) FILTER (WHERE NOT {_ENDED}) AS active,
                   max(updated_at) AS updated_at, count(*) OVER () AS total
            FROM tasks WHERE parent IS NULL AND project <> $1
            GROUP BY project ORDER BY updated_at DESC, project OFFSET $2 LIMIT $3""",
        REPLAY_PROJECT,
        window.offset,
        window.limit,
    )
    projects = [b.ProjectUse.model_validate(dict(row)) for row in rows]
    return b.ProjectPage(projects=projects, total=rows[0]["total"] if rows else 0)


async def feed(pool: Pool, query: b.FeedQuery) -> b.FeedPage:
    """One session commits all events, so a position that is visible has none missing before it."""
    if query.task_id:
        number, scope = "sequence", "task_id = $1"
        present = await pool.fetchval("SELECT max(sequence) FROM events WHERE task_id = $1", query.task_id)
    else:
        number, scope, present = "position", "$1::text IS NULL", await pool.fetchval(f"SELECT {_PRESENT}")
    if present is None:
        raise PlanloopError("not_found", f"there is no task {query.task_id}")
    if query.after is None or query.after >= present:
        return b.FeedPage(facts=[], through=present, more=False)
    rows = await pool.fetch(
        f"""SELECT {number}, id, fact FROM events
            WHERE {scope} AND {number} > $2 AND {number} <= $3 AND (type = ANY($4) OR cardinality($4) = 0)
            ORDER BY 1 LIMIT $5""",
        *(query.task_id, query.after, present, query.types, query.limit),
    )
    through = rows[-1][0] if rows and len(rows) == query.limit else present
    facts = damage.readable(
        rows, lambda row: (row[0], Fact.model_validate_json(row["fact"])), lambda row: f"the event {row['id']}"
    )
    return b.FeedPage(facts=facts, through=through, more=through < present)


async def open_bookmark(pool: Pool, name: str) -> b.Bookmark:
    await pool.execute(f"INSERT INTO bookmarks VALUES ($1, {_PRESENT}) ON CONFLICT DO NOTHING", name)
    return b.Bookmark(name=name, position=await pool.fetchval("SELECT position FROM bookmarks WHERE name = $1", name))


async def move_bookmark(pool: Pool, bookmark: b.Bookmark) -> None:
    query = "UPDATE bookmarks SET position = $2 WHERE name = $1 AND position < $2"
    await pool.execute(query, bookmark.name, bookmark.position)
