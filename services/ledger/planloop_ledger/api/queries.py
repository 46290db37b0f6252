"""Reading tasks."""

import time
from dataclasses import replace

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Activity, CallList, ListQuery, Nothing, TaskList, TaskQuery
from planloop_contracts.estimates import ASSESS, GET_HISTORY, Assessment, AssessQuery, History
from planloop_contracts.events import GET_FACTS, Fact, FactList, Origin
from planloop_contracts.protection import entry_of_given
from planloop_contracts.task import Task
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.core import feasibility
from planloop_ledger.core.decide import handle
from planloop_ledger.core.messages import Create
from planloop_ledger.core.state import TaskState
from planloop_ledger.core.view import family_view, view_of
from planloop_ledger.engine import loading
from planloop_ledger.engine.batch import Batch
from planloop_ledger.store import damage, tasks
from planloop_ledger.store.history import history
from planloop_runtime import telemetry
from planloop_runtime.bus.connection import TRY_AGAIN

routes = Routes()
_WAIT_SECONDS = 0.5


async def _stored_facts(ledger: Ledger, task_id: str, at: int | None) -> list[Fact]:
    if not (facts := (await loading.stored_facts(ledger.pool, [task_id], at)).get(task_id)):
        raise loading.absence_of(task_id)
    if at is not None and at > len(facts):
        raise PlanloopError("not_found", f"task {task_id} has {len(facts)} events, so it has no event {at}")
    return facts


async def stored_state(ledger: Ledger, task_id: str, at: int | None = None) -> TaskState:
    if at is None and task_id not in ledger.term.states and damage.of_task(task_id):
        raise loading.absence_of(task_id)
    if (state := loading.replayed(task_id, await _stored_facts(ledger, task_id, at))) is None:
        raise loading.absence_of(task_id)
    return state


async def stored_states(ledger: Ledger, task_ids: list[str]) -> dict[str, TaskState]:
    return await loading.stored_states(ledger.pool, task_ids)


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


@routes.answer(GET_FACTS)
async def get_facts(ledger: Ledger, query: TaskQuery) -> FactList:
    return FactList(facts=(await _stored_facts(ledger, query.task_id, query.at))[query.after :])


@routes.answer(endpoints.GET_CALLS)
async def get_calls(ledger: Ledger, query: TaskQuery) -> CallList:
    return CallList(calls=await tasks.calls_of(ledger.pool, query.task_id))


@routes.answer(GET_HISTORY)
async def get_history(ledger: Ledger, _: Nothing) -> History:
    return await history(ledger.pool)


@routes.answer(ASSESS)
async def assess(ledger: Ledger, query: AssessQuery) -> Assessment:
    context = ledger.term.context()
    if query.goal is None:
        state = await stored_state(ledger, query.task_id or "")
    else:
        # The task is decided as a draft, and never stored.
        given = {path: entry_of_given(text.encode()) for path, text in query.goal.files.items()}
        draft = query.goal.model_copy(update={"draft": True})
        create = Create(draft, Origin(snapshot=query.snapshot | given), telemetry.new_traceparent())
        try:
            state = handle("assessed", None, create, replace(context, has_room=True)).state
        except PlanloopError as error:
            if error.code in TRY_AGAIN:
                raise
            return Assessment(feasible=False, problems=[error.problem], estimate=None)
    return feasibility.assess(state, await history(ledger.pool), context)


@routes.answer(endpoints.ACTIVITY)
async def activity(ledger: Ledger, _: Nothing) -> Activity:
    return Activity(busy=ledger.term.dispatcher.busy, idle_seconds=time.monotonic() - ledger.term.worked_at)
