"""Schedules, watches and their runs. The host of a trigger's folder runs it, and notes each move here."""

from planloop_contracts import triggers as t
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Named, Nothing
from planloop_contracts.sizes import check_plan_size
from planloop_ledger.api.policy import between_batches, no_plan
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.core.creation import check_plan
from planloop_ledger.engine.term import Term
from planloop_ledger.store import triggers

routes = Routes()


@routes.answer(t.PUT_TRIGGER)
@between_batches
async def put_trigger(term: Term, request: t.PutTrigger) -> Nothing:
    """One that replaces another of its name keeps that one's runs."""
    new = request.trigger
    if (saved := term.policy.plans.get(new.plan)) is None:
        raise no_plan(new.plan)
    inputs = saved.inputs | new.inputs | ({new.file_input: "file"} if isinstance(new, t.Watch) else {})
    check_plan_size(saved.plan, saved.plan.typed_inputs(inputs), term.rules)
    check_plan(saved.plan, list(inputs), term.context())
    old = (await triggers.load(term.connection)).get(new.name, new)
    if old.kind != new.kind:
        raise PlanloopError("in_use", f"there is a {old.kind} named {new.name}; give this one another name with --as")
    kept = {name: value for name, value in old if name in ("last_task", "last_run", "last_error", "rewinds")}
    await triggers.put(term.connection, new.model_copy(update=kept))
    return Nothing()


@routes.answer(t.NOTE_PROGRESS)
@between_batches
async def note_progress(term: Term, progress: t.Progress) -> Nothing:
    if (trigger := (await triggers.load(term.connection)).get(progress.trigger)) is None:
        raise PlanloopError(t.STALE_RUN, f"there is no longer a schedule or a watch {progress.trigger}")
    changes: dict[str, object] = {}
    if progress.problem is not None:
        changes["last_error"] = progress.problem or None
    if progress.since and progress.rewinds:
        changes |= {"since": progress.since, "rewinds": progress.rewinds}
    elif progress.since:
        changes["since"] = max(trigger.since, progress.since)
    async with term.connection.transaction():
        for run in progress.runs:
            await triggers.put_run(term.connection, run)
            if run.state == "running":
                changes |= {"last_task": run.id, "last_run": run.started_at}
        if changes:
            await triggers.put(term.connection, trigger.model_copy(update=changes))
    return Nothing()


@routes.answer(t.DELETE_TRIGGER)
@between_batches
async def delete_trigger(term: Term, request: Named) -> Nothing:
    await triggers.delete(term.connection, request.name)
    return Nothing()


@routes.answer(t.GET_TRIGGERS)
async def get_triggers(ledger: Ledger, _: Nothing) -> t.Overview:
    if not (names := await triggers.names(ledger.pool)):
        return t.Overview(triggers=[], names=[], open_runs=[])
    stored = await triggers.load(ledger.pool)
    return t.Overview(triggers=list(stored.values()), names=names, open_runs=await triggers.open_runs(ledger.pool))


@routes.answer(t.FIND_RUNS)
async def find_runs(ledger: Ledger, query: t.RunQuery) -> t.RunList:
    return t.RunList(runs=await triggers.find_runs(ledger.pool, query))
