"""Saved plans, trust, schedules, and the tools that were ever announced."""

from planloop_contracts.policy import SavedPlan, Schedule
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core.context import Policy
from planloop_ledger.store import agents
from planloop_ledger.store.database import Connection, Pool


async def load(connection: Connection) -> Policy:
    query = "SELECT plan FROM saved_plans WHERE plan IS NOT NULL ORDER BY version"
    plans = [SavedPlan.model_validate_json(row["plan"]) for row in await connection.fetch(query)]
    trust = await connection.fetch("SELECT project, kind, approvals FROM trust")
    counts = {(project, kind): count for project, kind, count in trust}
    return Policy({plan.name: plan for plan in plans}, counts, await agents.load(connection))


async def next_plan_version(connection: Connection, name: str) -> int:
    query = "SELECT coalesce(max(version), 0) + 1 FROM saved_plans WHERE name = $1"
    return int(await connection.fetchval(query, name))


async def put_plan(connection: Connection, plan: SavedPlan) -> None:
    await connection.execute(
        "INSERT INTO saved_plans VALUES ($1, $2, $3) ON CONFLICT (name, version) DO UPDATE SET plan = $3",
        plan.name,
        plan.version,
        plan.model_dump_json(),
    )


async def get_plan(pool: Pool, name: str, version: int | None) -> SavedPlan | None:
    stored = await pool.fetchval(
        "SELECT plan FROM saved_plans WHERE name = $1 AND version = coalesce($2, version) ORDER BY version DESC",
        name,
        version,
    )
    return SavedPlan.model_validate_json(stored) if stored else None


async def delete_plan(connection: Connection, name: str) -> None:
    """Its version numbers stay taken, so that a later plan's approval cannot reach a task that runs this one."""
    await connection.execute("UPDATE saved_plans SET plan = NULL WHERE name = $1", name)


async def revoke_trust(connection: Connection, project: str | None, kind: str | None) -> None:
    query = "DELETE FROM trust WHERE project = coalesce($1, project) AND kind = coalesce($2, kind)"
    await connection.execute(query, project, kind)


async def schedules(database: Connection | Pool) -> list[Schedule]:
    rows = await database.fetch("SELECT schedule FROM schedules ORDER BY name")
    return [Schedule.model_validate_json(row["schedule"]) for row in rows]


async def put_schedule(connection: Connection, schedule: Schedule) -> None:
    query = "INSERT INTO schedules VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET schedule = $2"
    await connection.execute(query, schedule.name, schedule.model_dump_json())


async def delete_schedule(connection: Connection, name: str) -> None:
    await connection.execute("DELETE FROM schedules WHERE name = $1", name)


async def tools(connection: Connection) -> dict[str, tuple[str, ToolSpec]]:
    """With the backend that offered each."""
    rows = await connection.fetch("SELECT name, backend, spec FROM tools")
    return {name: (backend, ToolSpec.model_validate_json(spec)) for name, backend, spec in rows}


async def put_tool(connection: Connection, backend: str, spec: ToolSpec) -> None:
    query = "INSERT INTO tools VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET backend = $2, spec = $3"
    await connection.execute(query, spec.name, backend, spec.model_dump_json())
