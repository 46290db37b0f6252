"""What audits and their readers ask: replays, the known tools, and metrics."""

from planloop_contracts import improvement
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Nothing
from planloop_contracts.improvement import Metrics, MetricsQuery, StartReplay, ToolList
from planloop_contracts.task import Task
from planloop_ledger.api.queries import stored_state
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.core.replays import replay_of
from planloop_ledger.core.view import view_of
from planloop_ledger.retention import require_contents
from planloop_ledger.store import metrics
from planloop_runtime import telemetry

routes = Routes()


@routes.answer(improvement.START_REPLAY)
async def start_replay(ledger: Ledger, request: StartReplay) -> Task:
    source = await stored_state(ledger, request.task_id)
    try:
        await require_contents(ledger.pool, source)
    except PlanloopError as error:
        raise PlanloopError("not_replayable", error.message) from None
    create = replay_of(source, request, telemetry.new_traceparent(), ledger.term.context())
    return await ledger.term.send(request.new_id, create, lambda state, _: view_of(state))


@routes.answer(improvement.LIST_TOOLS)
async def list_tools(ledger: Ledger, _: Nothing) -> ToolList:
    return ToolList(tools=list(ledger.term.context().fleet.tools.values()))


@routes.answer(improvement.GET_METRICS)
async def get_metrics(ledger: Ledger, query: MetricsQuery) -> Metrics:
    return await metrics.measure(ledger.pool, query)
