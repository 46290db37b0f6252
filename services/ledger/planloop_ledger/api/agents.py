"""Agents, teams and made tools."""

from planloop_contracts import agent_queries as q
from planloop_contracts.endpoints import Nothing
from planloop_ledger.api.policy import between_batches
from planloop_ledger.api.queries import stored_states
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.core.creation import require_tools
from planloop_ledger.engine.term import Term
from planloop_ledger.store import agents

routes = Routes()


@routes.answer(q.CHANGE_REGISTRY)
@between_batches
async def change_registry(term: Term, request: q.ChangeRegistry) -> q.Entries:
    registry, context = term.policy.registry, term.context()
    if any(agent.tools for agent in request.change.agents):
        require_tools(context)
    registry.check(request.change, context.fleet.tools)
    entries = registry.entries_for(request.change, request.actor)
    async with term.connection.transaction():
        await agents.write(term.connection, agents.AgentWrites(entries=entries))
    for entry in entries:
        registry.take(entry)
    return q.Entries(entries=entries)


@routes.answer(q.GET_REGISTRY)
async def get_registry(ledger: Ledger, _: Nothing) -> q.RegistryView:
    registry, workload = ledger.term.policy.registry, await agents.workload(ledger.pool)
    failures = await stored_states(ledger, [failed for busy, failed in workload.values() if failed and not busy])
    statuses = []
    for name, agent in sorted(registry.agents.items()):
        busy, failed = workload.get(name, ([], None))
        failure = failures.get(failed or "")
        status = q.AgentStatus(
            **dict(agent),
            version=registry.version_of("agent", name),
            state="working" if busy else "error" if failure else "idle",
            tasks=[failure.id] if failure else busy,
            error=failure.error if failure else None,
            teams=sorted(team.name for team in registry.teams.values() if name in team.members),
        )
        statuses.append(status)
    teams = [team for _, team in sorted(registry.teams.items())]
    tools = [registry.newest["tool", name] for name in sorted(registry.tools)]
    return q.RegistryView(agents=statuses, teams=teams, tools=tools)


@routes.answer(q.GET_ENTRIES)
async def get_entries(ledger: Ledger, query: q.EntryQuery) -> q.Entries:
    return q.Entries(entries=await agents.versions(ledger.pool, query.kind, query.name))


@routes.answer(q.LIST_HANDOVERS)
async def list_handovers(ledger: Ledger, query: q.HandoverQuery) -> q.Handovers:
    rows = await agents.handovers(ledger.pool, query)
    states = await stored_states(ledger, [task_id for task_id, _, _ in rows])
    handovers = [
        {"task_id": task_id, "kind": kind, "sender": sender, "recipient": state.goal.agent, "text": state.goal.goal}
        | {"status": state.status, "reply": state.result and state.result.answer, "created_at": state.created_at}
        for task_id, kind, sender in rows
        if (state := states.get(task_id))
    ]
    return q.Handovers.model_validate({"handovers": handovers})
