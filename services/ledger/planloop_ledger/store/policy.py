"""Saved plans, trust, and the tools that were ever announced."""

from planloop_contracts.policy import SavedPlan
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core.context import Policy
from planloop_ledger.store import agents, damage
from planloop_ledger.store.database import Connection, Pool

_PLAN_REMEDY = "Save it again, or delete it"


async def load(connection: Connection) -> Policy:
    """A plan whose newest version is damaged is left out, so that no earlier one runs in its place."""
    query = "SELECT DISTINCT ON (name) name, plan FROM saved_plans WHERE plan IS NOT NULL ORDER BY name, version DESC"
    plans = damage.readable(
        await connection.fetch(query),
        lambda row: SavedPlan.model_validate_json(row["plan"]),
        lambda row: f"the saved plan {row['name']}",
        _PLAN_REMEDY,
    )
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
    damage.forget(f"the saved plan {plan.name}")


async def get_plan(pool: Pool, name: str, version: int | None) -> SavedPlan | None:
    stored = await pool.fetchval(
        "SELECT plan FROM saved_plans WHERE name = $1 AND version = coalesce($2, version) ORDER BY version DESC",
        name,
        version,
    )
    try:
        return SavedPlan.model_validate_json(stored) if stored else None
    except ValueError as error:
        raise damage.report(f"the saved plan {name}", error, _PLAN_REMEDY) from None


async def delete_plan(connection: Connection, name: str) -> None:
    """Its version numbers stay taken, so that a later plan's approval cannot reach a task that runs this one."""
    await connection.execute("UPDATE saved_plans SET plan = NULL WHERE name = $1", name)
    damage.forget(f"the saved plan {name}")


async def revoke_trust(connection: Connection, project: str | None, kind: str | None) -> None:
    query = "DELETE FROM trust WHERE project = coalesce($1, project) AND kind = coalesce($2, kind)"
    await connection.execute(query, project, kind)


async def tools(connection: Connection) -> dict[str, tuple[str, ToolSpec]]:
    """With the backend that offered each."""
    rows = await connection.fetch("SELECT name, backend, spec FROM tools")
    return dict(
        damage.readable(
            rows,
            lambda row: (row["name"], (row["backend"], ToolSpec.model_validate_json(row["spec"]))),
            lambda row: f"the description of the tool {row['name']}",
            "Its executor replaces it as it starts",
        )
    )


async def put_tool(connection: Connection, backend: str, spec: ToolSpec) -> None:
    query = "INSERT INTO tools VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET backend = $2, spec = $3"
    await connection.execute(query, spec.name, backend, spec.model_dump_json())
    damage.forget(f"the description of the tool {spec.name}")
