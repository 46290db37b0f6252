"""Reading tasks."""

import time

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Activity, CallList, FactList, ListQuery, Nothing, TaskList, TaskQuery
from planloop_contracts.events import Fact
from planloop_contracts.task import Task
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.core.evolve import replay
from planloop_ledger.core.state import TaskState
from planloop_ledger.core.view import family_view, view_of
from planloop_ledger.engine.batch import Batch
from planloop_ledger.store import tasks

routes = Routes()
_WAIT_SECONDS = 0.5


async def _stored_facts(ledger: Ledger, task_id: str, at: int | None) -> list[Fact]:
    if not (facts := (await tasks.facts_of(ledger.pool, [task_id])).get(task_id)):
        raise PlanloopError("not_found", f"there is no task {task_id}")
    if at is not None and at > len(facts):
        raise PlanloopError("not_found", f"task {task_id} has {len(facts)} events, so it has no event {at}")
    return facts[:at]


async def stored_state(ledger: Ledger, task_id: str, at: int | None = None) -> TaskState:
    return replay(await _stored_facts(ledger, task_id, at))


@routes.answer(endpoints.GET_TASK)
async def get_task(ledger: Ledger, query: TaskQuery) -> Task:
    term = ledger.term

    async def read_live(_: Batch) -> Task | None:
        state = term.states.get(query.task_id)
        return family_view(state, term.states) if state else None

    state = term.states.get(query.task_id)
    if query.after is not None and (state or await stored_state(ledger, query.task_id)).sequence <= query.after:
        await term.changed(query.task_id, _WAIT_SECONDS)
    # Memory can be ahead of Postgres, so it is read in a batch, whose answers wait for its commit.
    live = await term.run(read_live) if query.at is None and query.task_id in term.states else None
    return live or view_of(await stored_state(ledger, query.task_id, query.at))


@routes.answer(endpoints.LIST_TASKS)
async def list_tasks(ledger: Ledger, query: ListQuery) -> TaskList:
    return TaskList(tasks=await tasks.summaries(ledger.pool, query))


@routes.answer(endpoints.GET_FACTS)
async def get_facts(ledger: Ledger, query: TaskQuery) -> FactList:
    return FactList(facts=(await _stored_facts(ledger, query.task_id, query.at))[query.after :])


@routes.answer(endpoints.GET_CALLS)
async def get_calls(ledger: Ledger, query: TaskQuery) -> CallList:
    return CallList(calls=await tasks.calls_of(ledger.pool, query.task_id))


@routes.answer(endpoints.ACTIVITY)
async def activity(ledger: Ledger, _: Nothing) -> Activity:
    return Activity(busy=ledger.term.dispatcher.busy, idle_seconds=time.monotonic() - ledger.term.worked_at)
