"""Saved plans and trust. Each change runs between two batches, so no decision sees half of it."""

from collections.abc import Awaitable, Callable
from functools import wraps

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Answer, GrantPlan, Named, Nothing, PolicyView, Question, RevokeTrust, SavePlan
from planloop_contracts.policy import SavedPlan, Trust
from planloop_contracts.team_tools import runs_as_child
from planloop_ledger.api.routes import Handler, Ledger, Routes
from planloop_ledger.core.creation import check_plan
from planloop_ledger.engine.term import Term
from planloop_ledger.store import policy, triggers

routes = Routes()


def between_batches(change: Callable[[Term, Question], Awaitable[Answer]]) -> Handler[Question, Answer]:
    @wraps(change)
    async def handler(ledger: Ledger, question: Question) -> Answer:
        return await ledger.term.run(lambda _: change(ledger.term, question), alone=True)

    return handler


def no_plan(name: str, version: int | None = None) -> PlanloopError:
    return PlanloopError(
        "not_found", f"there is no saved plan {name}" + (f" with version {version}" if version else "")
    )


def _described(saved: SavedPlan, term: Term) -> SavedPlan:
    tools = term.context().fleet.tools
    asking = (
        s for s in saved.plan.all_steps if runs_as_child(s) or (s.tool and s.tool in tools and tools[s.tool].uses_model)
    )
    return saved.model_copy(update={"model_steps": [step.id for step in asking]})


@routes.answer(endpoints.SAVE_PLAN)
@between_batches
async def save_plan(term: Term, request: SavePlan) -> SavedPlan:
    check_plan(request.plan, request.plan.input_names(), term.context())
    newest = term.policy.plans.get(request.name)
    if newest is None or any(getattr(newest, name) != value for name, value in request if name != "notes"):
        newest = SavedPlan(**dict(request), version=await policy.next_plan_version(term.connection, request.name))
        await policy.put_plan(term.connection, newest)
        term.policy.plans[request.name] = newest
    return _described(newest, term)


@routes.answer(endpoints.GRANT_PLAN)
@between_batches
async def grant_plan(term: Term, request: GrantPlan) -> SavedPlan:
    if (newest := term.policy.plans.get(request.name)) is None:
        raise no_plan(request.name)
    if newest.version != request.version:
        raise PlanloopError("stale_request", f"the plan {newest.name} is now at version {newest.version}")
    granted = newest.model_copy(update={"grant": request.grant})
    await policy.put_plan(term.connection, granted)
    term.policy.plans[request.name] = granted
    return _described(granted, term)


@routes.answer(endpoints.DELETE_PLAN)
@between_batches
async def delete_plan(term: Term, request: Named) -> Nothing:
    for trigger in (await triggers.load(term.connection)).values():
        if trigger.plan == request.name:
            raise PlanloopError("in_use", f"the {trigger.kind} {trigger.name} runs this plan; remove it first")
    await policy.delete_plan(term.connection, request.name)
    term.policy.plans.pop(request.name, None)
    return Nothing()


@routes.answer(endpoints.REVOKE_TRUST)
@between_batches
async def revoke_trust(term: Term, request: RevokeTrust) -> Nothing:
    await policy.revoke_trust(term.connection, request.project, request.kind)
    term.policy.clean_approvals = (await policy.load(term.connection)).clean_approvals
    return Nothing()


@routes.answer(endpoints.GET_PLAN)
async def get_plan(ledger: Ledger, request: Named) -> SavedPlan:
    if (saved := await policy.get_plan(ledger.pool, request.name, request.version)) is None:
        raise no_plan(request.name, request.version)
    return _described(saved, ledger.term)


@routes.answer(endpoints.GET_POLICY)
async def get_policy(ledger: Ledger, _: Nothing) -> PolicyView:
    context = ledger.term.context()
    needed = context.rules.trust_after
    trust = [
        Trust(project=project, kind=kind, approvals=count, trusted=needed is not None and count >= needed)
        for (project, kind), count in sorted(context.policy.clean_approvals.items())
        if count
    ]
    plans = [_described(plan, ledger.term) for _, plan in sorted(context.policy.plans.items())]
    return PolicyView(plans=plans, trust=trust)
