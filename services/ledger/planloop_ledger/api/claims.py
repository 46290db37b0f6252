"""All that an executor may ask of the ledger, each request with the check that ties it to the work it has claimed."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from planloop_contracts import endpoints, subjects
from planloop_contracts.agent_queries import GET_REGISTRY, RegistryView
from planloop_contracts.base import Message, PlanloopError
from planloop_contracts.content import LiveText
from planloop_contracts.endpoints import Endpoint, Nothing, PieceQuery, RecordQuery, TaskQuery, Use
from planloop_contracts.events import GET_FACTS
from planloop_contracts.executor_requests import STREAM_TEXT, Sender, Streamed
from planloop_contracts.improvement import LIST_TOOLS
from planloop_contracts.inference import CallRecord
from planloop_contracts.jobs import HAND_OVER, RENEW, Handovers, Leases
from planloop_contracts.listed_files import FETCH_FOR_JOB, JobStamps
from planloop_contracts.outcomes import GET_OUTCOMES
from planloop_contracts.storage import FIND_DELETED
from planloop_contracts.team_tools import CREATE_TOOL, MANAGE_TEAM
from planloop_contracts.tool_calls import CALL_TOOL, ToolCall
from planloop_ledger.api.job_blobs import unseen_by
from planloop_ledger.api.queries import stored_state
from planloop_ledger.api.routes import Handler, Ledger, on_active_ledger
from planloop_ledger.core.state import Job, TaskState
from planloop_ledger.engine.leader import Leader
from planloop_memory.recall import STORED_KINDS
from planloop_memory.versions import VERSION_KINDS
from planloop_runtime.service import Service


@dataclass(frozen=True)
class _Asker:
    ledger: Ledger
    sender: Sender
    token: str

    def claim(self) -> tuple[TaskState, Job]:
        term = self.ledger.term
        state = term.states.get(term.dispatcher.task_under(self.token) or "")
        if state is None or self.token not in state.claims or not self.sender.owns(self.token):
            raise PlanloopError("forbidden", "an executor may ask this only for a job that it has claimed")
        return state, state.claims[self.token]


_Check = Callable[[_Asker, Any], Awaitable[None]]
_CHECKS: dict[Endpoint[Any, Any], _Check] = {}


def _checks(*guarded: Endpoint[Any, Any]) -> Callable[[_Check], _Check]:
    def register(check: _Check) -> _Check:
        _CHECKS.update(dict.fromkeys(guarded, check))
        return check

    return register


def _require(is_allowed: object, what: str) -> None:
    if not is_allowed:
        raise PlanloopError("forbidden", f"an executor may {what}")


@_checks(GET_OUTCOMES, LIST_TOOLS, FIND_DELETED)
async def _holds_nothing_of_a_task(_: _Asker, __: Message) -> None:
    pass


@_checks(HAND_OVER)
async def _own_slots(asker: _Asker, request: Handovers) -> None:
    sender = asker.sender
    for handover in request.handovers:
        if report := handover.report:
            _require(sender.owns(report.token), "report only under its own claims")
        if vacancy := handover.vacancy:
            _require(sender.owns(vacancy.token) and vacancy.node == sender.node, "claim only in its own name")
            takes_steps = all(subjects.is_step_queue_for(queue, sender.node) for queue in vacancy.queues)
            _require(takes_steps, "claim only steps, and none that are for another node")


@_checks(RENEW)
async def _own_leases(asker: _Asker, request: Leases) -> None:
    _require(all(map(asker.sender.owns, request.tokens)), "renew only its own claims")


@_checks(endpoints.MISSING_BLOBS, endpoints.PUT_PIECES)
async def _any_claim(asker: _Asker, _: Message) -> None:
    asker.claim()


@_checks(endpoints.GET_PIECES)
async def _blobs_of_the_job(asker: _Asker, query: PieceQuery) -> None:
    unseen = await unseen_by(*asker.claim(), {digest for digest, _ in query.wanted}, asker.ledger)
    _require(not unseen, "read only the files and results that its job is given")


@_checks(FETCH_FOR_JOB)
async def _listed_files_of_the_job(asker: _Asker, request: JobStamps) -> None:
    _require((asker.claim()[0].id, asker.token) == (request.task_id, request.token), "ask only under its own claim")


@_checks(endpoints.GET_TASK)
async def _own_task(asker: _Asker, query: TaskQuery) -> None:
    _require(asker.claim()[0].id == query.task_id, "read only the task that it works on")


@_checks(GET_FACTS)
async def _creation_of_own_task(asker: _Asker, query: TaskQuery) -> None:
    """A process's jobs share one request for their snapshot, which can outlast the job that began it."""
    state = asker.ledger.term.states.get(query.task_id)
    had_claim = state and asker.sender.owns(asker.token) and asker.token in state.tokens_seen
    works_on_it = state and had_claim and any(map(asker.sender.owns, state.claims))
    _require(works_on_it and query.at == 1, "read only the first event of the task that it works on")


@_checks(CALL_TOOL)
async def _own_step(asker: _Asker, call: ToolCall) -> None:
    _require(asker.claim()[1].id == call.job, "call tools only for its own step")


@_checks(endpoints.RECORD_CALL)
async def _call_for_own_task(asker: _Asker, record: CallRecord) -> None:
    """A call that was cancelled with its job is recorded after the claim has ended."""
    is_own = asker.sender.owns(asker.token)
    if is_own:
        state = asker.ledger.term.states.get(record.task_id) or await stored_state(asker.ledger, record.task_id)
        is_own = asker.token in state.tokens_seen
    _require(is_own, "record model calls only for a task that it has worked on")


@_checks(endpoints.NOTE_USE)
async def _use_by_own_task(asker: _Asker, use: Use) -> None:
    state, _ = asker.claim()
    is_own = (use.task_id, use.project) == (state.id, state.goal.project) and use.key.startswith(f"{state.id}/")
    _require(is_own, "note only what its own task was shown")


@_checks(endpoints.FIND_RECORDS)
async def _prompts_or_own_memories(asker: _Asker, query: RecordQuery) -> None:
    state, _ = asker.claim()
    is_of_a_turn = any(turn.task_id == query.task_id for turn in state.origin.earlier)
    is_bounded = query.text is not None or query.kinds == ["rule"] or is_of_a_turn
    recalls = set(query.kinds) <= set(STORED_KINDS) and query.project == state.goal.project and is_bounded
    _require(recalls or set(query.kinds) <= set(VERSION_KINDS), "read prompts, and search its task's project's memory")


@_checks(GET_REGISTRY)
async def _manages_the_team(asker: _Asker, _: Nothing) -> None:
    _require(asker.claim()[1].route.tool in (MANAGE_TEAM, CREATE_TOOL), "read the agents only to manage them")


def _without_tasks(registry: RegistryView) -> RegistryView:
    agents = [agent.model_copy(update={"tasks": [], "error": None}) for agent in registry.agents]
    return registry.model_copy(update={"agents": agents})


async def _pass_on(asker: _Asker, piece: Streamed) -> Nothing:
    state, job = asker.claim()
    step = state.steps.get(step_id := job.id.step_id or "")
    if step:
        live = LiveText(step_id=step_id, attempt=step.attempts, text=piece.text)
        await asker.ledger.term.bus.publish(subjects.live(state.id, step_id), live)
    return Nothing()


def serve(service: Service, leader: Leader, handlers: Mapping[Endpoint[Any, Any], Handler[Any, Any]]) -> None:
    async def checked(endpoint: Endpoint[Any, Any], sender: Sender, token: str, ledger: Ledger, question: Any) -> Any:
        asker = _Asker(ledger, sender, token)
        if endpoint is STREAM_TEXT:
            return await _pass_on(asker, question)
        await _CHECKS[endpoint](asker, question)
        answer = await handlers[endpoint](ledger, question)
        return _without_tasks(answer) if endpoint is GET_REGISTRY else answer

    async def answer(endpoint: Endpoint[Any, Any], sender: Sender, token: str, question: Any) -> Any:
        return await on_active_ledger(leader, partial(checked, endpoint, sender, token), question)

    service.answer_executors([STREAM_TEXT, *(endpoint for endpoint in _CHECKS if endpoint in handlers)], answer)
