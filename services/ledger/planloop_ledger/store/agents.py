"""The registry, the named folders, and which tasks belong to which agent, team and conversation."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import TypeAdapter

from planloop_contracts.agent_queries import ConversationsQuery, HandoverQuery
from planloop_contracts.agents import COORDINATOR, Entry
from planloop_contracts.conversations import ConversationSummary
from planloop_contracts.files import Manifest, digest_of, digests_in
from planloop_ledger.core.registry import Registry
from planloop_ledger.store import damage
from planloop_ledger.store.database import Connection, Pool

_MANIFESTS: TypeAdapter[Manifest] = TypeAdapter(Manifest)
_PARTIES = "task_parties JOIN tasks ON id = task_id"


class PartyRow(NamedTuple):
    task_id: str
    agent: str | None
    team: str | None
    conversation: str | None
    handover: str | None


@dataclass
class AgentWrites:
    parties: dict[str, PartyRow] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    folders: dict[tuple[str, str], Manifest] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.parties or self.entries or self.folders)


async def write(connection: Connection, writes: AgentWrites) -> None:
    """The caller holds a transaction."""
    await connection.executemany(
        "INSERT INTO task_parties VALUES ($1, $2, $3, $4, $5) ON CONFLICT (task_id) DO UPDATE SET team = $3",
        list(writes.parties.values()),
    )
    rows = [(entry.kind, entry.name, entry.version, entry.model_dump_json()) for entry in writes.entries]
    await connection.executemany("INSERT INTO registry VALUES ($1, $2, $3, $4)", rows)
    for entry in writes.entries:
        damage.forget(f"the {entry.kind} {entry.name}")
    for (project, name), files in writes.folders.items():
        query = "INSERT INTO folders VALUES ($1, $2, $3) ON CONFLICT (project, name) DO UPDATE SET files = $3"
        await connection.execute(query, project, name, _MANIFESTS.dump_json(files).decode())
        holder = f"folder:{digest_of(f'{name}/{project}'.encode())}"
        await connection.execute("DELETE FROM task_blobs WHERE task_id = $1", holder)
        digests = list(digests_in(files.values()))
        await connection.execute("INSERT INTO task_blobs SELECT $1, unnest($2::text[])", holder, digests)


async def load(connection: Connection) -> Registry:
    registry = Registry()
    for kind, name, version, stored in await connection.fetch("SELECT * FROM registry ORDER BY version"):
        try:
            entry = Entry.model_validate_json(stored)
            damage.forget(f"the {kind} {name}")
        except ValueError as error:
            damage.report(f"the {kind} {name}", error, "Create it again")
            # It counts as deleted, since an earlier version may have rights that were taken from it since.
            entry = Entry.model_construct(kind=kind, name=name, version=version, author="")
        with suppress(KeyError):
            registry.take(entry)
    registry.agents.setdefault(COORDINATOR.name, COORDINATOR)
    # A team's members must exist.
    for team in list(registry.teams.values()):
        members = [member for member in team.members if member in registry.agents]
        registry.teams[team.name] = team.model_copy(update={"members": members})
        if not members:
            del registry.teams[team.name]
    registry.folders.update(
        damage.readable(
            await connection.fetch("SELECT project, name, files FROM folders"),
            lambda row: ((row["project"], row["name"]), _MANIFESTS.validate_json(row["files"])),
            lambda row: f"the folder {row['name']} of the project {row['project']}",
        )
    )
    return registry


async def versions(pool: Pool, kind: str, name: str) -> list[Entry]:
    rows = await pool.fetch("SELECT entry FROM registry WHERE (kind, name) = ($1, $2) ORDER BY version", kind, name)
    return damage.readable(
        rows, lambda row: Entry.model_validate_json(row["entry"]), lambda _: f"a version of the {kind} {name}"
    )


async def workload(pool: Pool) -> dict[str, tuple[list[str], str | None]]:
    """For each agent, its tasks that have not ended, and the last that did, if it failed."""
    rows = await pool.fetch(
        f"""SELECT agent, array_agg(id ORDER BY created_at) FILTER (WHERE NOT ended),
                   (array_agg(CASE status WHEN 'failed' THEN id END ORDER BY ended_at DESC) FILTER (WHERE ended))[1]
            FROM (
                SELECT agent, id, status, created_at, updated_at AS ended_at,
                       status IN ('completed', 'failed', 'cancelled') AS ended
                FROM {_PARTIES} WHERE agent IS NOT NULL
            ) done GROUP BY agent"""
    )
    return {agent: (under_way or [], failed) for agent, under_way, failed in rows}


async def handovers(pool: Pool, query: HandoverQuery) -> list[tuple[str, str, str | None]]:
    """The task, the kind and the sender of each, newest first."""
    rows = await pool.fetch(
        f"""SELECT id, handover, (SELECT agent FROM task_parties sender WHERE sender.task_id = parent) FROM {_PARTIES}
            WHERE handover IS NOT NULL AND ($1::text IS NULL OR team = $1) AND ($2::text IS NULL OR agent = $2)
            ORDER BY created_at DESC LIMIT $3""",
        query.team,
        query.agent,
        query.limit,
    )
    return [(task_id, kind, sender) for task_id, kind, sender in rows]


async def turns(pool: Pool, conversation: str, limit: int) -> list[str]:
    """The latest tasks of a conversation, oldest first."""
    query = f"SELECT id FROM {_PARTIES} WHERE conversation = $1 ORDER BY created_at DESC, id LIMIT $2"
    return [row["id"] for row in reversed(await pool.fetch(query, conversation, limit))]


async def conversations(pool: Pool, query: ConversationsQuery, only: str | None = None) -> list[ConversationSummary]:
    rows = await pool.fetch(
        f"""SELECT * FROM (
                SELECT DISTINCT ON (conversation) conversation AS id, project, agent, team,
                       first_value(goal) OVER whole AS title, count(*) OVER whole AS goals,
                       max(updated_at) OVER whole AS updated_at
                FROM {_PARTIES} WHERE conversation = coalesce($3, conversation)
                WINDOW whole AS (PARTITION BY conversation ORDER BY created_at
                                 ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
                ORDER BY conversation, created_at DESC
            ) latest WHERE project = coalesce($1, project) ORDER BY updated_at DESC LIMIT $2""",
        query.project,
        query.limit,
        only,
    )
    return [ConversationSummary.model_validate(dict(row)) for row in rows]


async def teams_in(pool: Pool, project: str) -> list[str]:
    query = f"SELECT DISTINCT team FROM {_PARTIES} WHERE project = $1 AND team IS NOT NULL ORDER BY team"
    return [row["team"] for row in await pool.fetch(query, project)]
