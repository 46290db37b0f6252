"""What workers ask: claims, renewals, reports and the records of their model calls."""

from functools import partial

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Nothing
from planloop_contracts.inference import CallRecord
from planloop_contracts.jobs import HAND_OVER, RENEW, Handover, Handovers, Leases, Receipts, StepOutput
from planloop_contracts.limits import Limits
from planloop_contracts.report_sizes import within_limits
from planloop_contracts.tool_calls import CALL_TOOL, ToolAnswer, ToolCall
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.core.messages import CallMade
from planloop_ledger.core.tool_calls import answer_to
from planloop_ledger.engine import handovers
from planloop_ledger.store import blobs, tasks

routes = Routes()
_WAIT_SECONDS = 0.5


@routes.answer(RENEW)
async def renew(ledger: Ledger, request: Leases) -> Leases:
    return Leases(tokens=ledger.term.dispatcher.renew(request.tokens))


@routes.answer(HAND_OVER)
async def hand_over(ledger: Ledger, request: Handovers) -> Receipts:
    sent = [_within_limits(handover, ledger.term.rules) for handover in request.handovers]
    outcomes = (handover.report.outcome for handover in sent if handover.report)
    named = {digest for outcome in outcomes if isinstance(outcome, StepOutput) for digest in outcome.blobs}
    if await blobs.missing(ledger.pool, named):
        raise PlanloopError("bad_blob", "the report names a blob that was not uploaded")
    take = partial(handovers.take, sent, dispatcher=ledger.term.dispatcher)
    receipts = await ledger.term.run(take, messages=len(request.handovers))
    return Receipts(receipts=await receipts)


def _within_limits(handover: Handover, limits: Limits) -> Handover:
    if (report := handover.report) is None or (outcome := within_limits(report.outcome, limits)) is report.outcome:
        return handover
    return handover.model_copy(update={"report": report.model_copy(update={"outcome": outcome})})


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
