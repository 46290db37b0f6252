"""What workers ask: claims, renewals, reports and the records of their model calls."""

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Nothing
from planloop_contracts.inference import CallRecord
from planloop_contracts.jobs import Claim, ClaimAnswer, Leases, Report, StepOutput
from planloop_contracts.tool_calls import CALL_TOOL, ToolAnswer, ToolCall
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.core.assignments import assignment_for
from planloop_ledger.core.context import Context
from planloop_ledger.core.messages import CallMade
from planloop_ledger.core.state import TaskState
from planloop_ledger.core.tool_calls import answer_to
from planloop_ledger.store import blobs, tasks

routes = Routes()
_WAIT_SECONDS = 0.5


@routes.answer(endpoints.CLAIM)
async def claim(ledger: Ledger, request: Claim) -> ClaimAnswer:
    def assign(state: TaskState, context: Context) -> ClaimAnswer:
        job = state.claims.get(request.token)
        # A claim that is sent again after its lease ran out must not start a step that a person may be settling.
        return ClaimAnswer(assignment=assignment_for(state, job, context) if job and state.is_live(job) else None)

    ledger.term.dispatcher.renew([request.token])
    try:
        return await ledger.term.send(request.job.task_id, request, assign)
    except PlanloopError as error:
        if error.code != "not_found":
            raise
        return ClaimAnswer(assignment=None)


@routes.answer(endpoints.RENEW)
async def renew(ledger: Ledger, request: Leases) -> Leases:
    return Leases(tokens=ledger.term.dispatcher.renew(request.tokens))


@routes.answer(endpoints.REPORT)
async def report(ledger: Ledger, request: Report) -> Nothing:
    if isinstance(request.outcome, StepOutput) and await blobs.missing(ledger.pool, request.outcome.blobs):
        raise PlanloopError("bad_blob", "the report names a blob that was not uploaded")
    return await ledger.term.send(request.job.task_id, request, lambda *_: Nothing())


@routes.answer(CALL_TOOL)
async def call_tool(ledger: Ledger, call: ToolCall) -> ToolAnswer:
    answer = await ledger.term.send(call.job.task_id, call, lambda state, _: answer_to(state, call))
    if answer == ToolAnswer():
        await ledger.term.changed(call.job.task_id, _WAIT_SECONDS)
    return answer


@routes.answer(endpoints.RECORD_CALL)
async def record_call(ledger: Ledger, record: CallRecord) -> Nothing:
    await tasks.put_call(ledger.pool, record)
    return await ledger.term.send(record.task_id, CallMade(record.summary), lambda *_: Nothing())
