"""How things stand in the whole fleet, worked out for each scrape. So Prometheus need reach only the ledgers."""

from contextlib import suppress

from prometheus_client import Gauge

from planloop_contracts.base import PlanloopError
from planloop_contracts.task import Status
from planloop_ledger.core.reach import reach_of
from planloop_ledger.core.status import may_run
from planloop_ledger.engine.leader import Leader
from planloop_ledger.engine.term import Term
from planloop_ledger.store import tasks
from planloop_ledger.store.database import DATABASE_ERRORS
from planloop_runtime.service import Silence

_ACTIVE = Gauge("planloop_ledger_active", "1 on the active ledger, 0 on a standby.")
_TASKS = Gauge("planloop_tasks", "Tasks that have not ended.", ["status"])
_BACKLOG = Gauge("planloop_backlog_jobs", "Jobs that wait for a slot of that service, or for `absent` ones.", ["pool"])
_RUNNING = Gauge("planloop_running_jobs", "Jobs under a lease.", ["pool"])
_PROCESSES = Gauge("planloop_processes", "Processes that send heartbeats.", ["pool", "host", "version"])
_SLOTS = Gauge("planloop_model_slots", "Model calls that can run at once.", ["pool", "host"])
_CALLS = Gauge("planloop_model_calls", "Model calls that run or wait.", ["pool", "host"])


async def measure(leader: Leader) -> None:
    active = None
    with suppress(PlanloopError, Silence, *DATABASE_ERRORS):
        term, pool = leader.active()
        active = term, await tasks.count_unsettled(pool)
    for gauge in (_TASKS, _BACKLOG, _RUNNING, _PROCESSES, _SLOTS, _CALLS):
        gauge.clear()
    _ACTIVE.set(active is not None)
    if active:
        for status in (status for status in Status if not status.ended):
            _TASKS.labels(status.value).set(active[1].get(status.value, 0))
        _measure_fleet(active[0])


def _measure_fleet(term: Term) -> None:
    context = term.context()
    pools = {queue: member.service for member in context.fleet.members for queue in member.queues}
    for name in {*pools.values(), "absent"}:
        _BACKLOG.labels(name).set(0)
        _RUNNING.labels(name).set(0)
    for member in context.fleet.members:
        _PROCESSES.labels(member.service, member.node, member.version).inc()
        if member.model_slots:
            _SLOTS.labels(member.service, member.node).inc(member.model_slots)
            _CALLS.labels(member.service, member.node).inc(member.model_calls)
    for state in term.states.values():
        for job in filter(state.is_live, state.claims.values()):
            _RUNNING.labels(pools.get(job.queue or "", "absent")).inc()
        for route, jobs in state.queued.items():
            if may_run(state, route.kind):
                queue = context.fleet.place(route, reach_of(state, context))
                _BACKLOG.labels(pools.get(queue, "absent") if isinstance(queue, str) else "absent").inc(len(jobs))
