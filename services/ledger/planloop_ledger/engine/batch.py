"""Decides a batch of messages, and collects what its one commit must write."""

import json
import logging
from collections import deque
from dataclasses import replace
from datetime import datetime

from planloop_contracts.base import PlanloopError
from planloop_contracts.commands import Cancel
from planloop_contracts.events import RegistryChanged, StepFailed, StepResultEvent, TaskCreated
from planloop_contracts.jobs import Report
from planloop_contracts.task import Status
from planloop_ledger.core import family
from planloop_ledger.core.context import Context
from planloop_ledger.core.decide import Decision, handle
from planloop_ledger.core.ending import outcome_of
from planloop_ledger.core.facts import NewFact
from planloop_ledger.core.messages import TaskMessage
from planloop_ledger.core.state import TaskState
from planloop_ledger.core.view import is_unpulled
from planloop_ledger.engine import loading
from planloop_ledger.engine.observing import Observation
from planloop_ledger.store import damage
from planloop_ledger.store.agents import PartyRow
from planloop_ledger.store.commits import EventRow, StepRunRow, TaskRow, Writes
from planloop_ledger.store.database import Connection

log = logging.getLogger(__name__)
_LOADED_AT_ONCE = 25
_AT_WORK = (Status.PLANNING, Status.EXECUTING)


class Batch:
    def __init__(
        self, connection: Connection, states: dict[str, TaskState], at_work: set[str], context: Context
    ) -> None:
        self.writes = Writes()
        self.touched: set[str] = set()
        self.reported: set[str] = set()
        """The tokens of jobs that have ended by themselves, and so need no cancel."""
        self.set_aside: set[str] = set()
        """The damaged tasks that it has come across."""
        self.observations: list[Observation] = []
        self.context = context
        self._connection = connection
        self.states = states
        self._at_work = at_work
        self._looked_up: set[str] = set()
        self._facts: dict[str, list[NewFact]] = {}

    async def load(self, task_ids: set[str]) -> None:
        absent = sorted(task_ids - self.states.keys() - self._looked_up)
        self._looked_up.update(absent)
        # In parts, since Postgres ends the leader's session if replaying keeps it silent for long.
        for start in range(0, len(absent), _LOADED_AT_ONCE):
            part = [task_id for task_id in absent[start : start + _LOADED_AT_ONCE] if not damage.of_task(task_id)]
            for task_id, state in (await loading.stored_states(self._connection, part)).items():
                self.states[task_id] = state
                self._touch(state)
        self.set_aside.update(filter(damage.of_task, absent))

    async def decide(self, task_id: str, message: TaskMessage, max_at_work: int | None) -> TaskState:
        """Also decides the messages that this sends to other tasks, which always find room."""
        if type(message) is Report:
            self.reported.add(message.token)
        has_room = max_at_work is None or len(self._at_work) < max_at_work
        decision = await self._decide(
            task_id, message, self.context if has_room else replace(self.context, has_room=False)
        )
        pending = deque(decision.messages)
        while pending:
            other, sent = pending.popleft()
            await self.load({other})
            try:
                pending += (await self._decide(other, sent, self.context)).messages
            except PlanloopError as refusal:
                log.debug("task %s refused a message: %s", other, refusal)
                pending += family.after_refusal(other, sent, refusal)
        return decision.state if task_id in self.set_aside else self.states[task_id]

    async def _decide(self, task_id: str, message: TaskMessage, context: Context) -> Decision:
        state = self.states.get(task_id)
        if state is None and damage.of_task(task_id):
            raise loading.absence_of(task_id)
        sequence, before = (state.sequence, _standing(state)) if state else (0, None)
        status, since = (
            (state.status, state.status_since or state.created_at) if state else (Status.PENDING, context.now)
        )
        try:
            decision = handle(task_id, state, message, context)
            rows = [EventRow.of(fact, task_id, decision.state.goal.reply_to) for fact in decision.facts]
        except Exception as error:
            if isinstance(error, PlanloopError) and (state is None or state.sequence == sequence):
                raise
            # One bad message must not fail its batch: the task goes back to what is stored or about to be.
            log.exception("task %s could not take a %s", task_id, type(message).__name__)
            if state:
                await self._put_back(task_id, error if isinstance(message, Cancel) else None)
            raise PlanloopError("internal", "the ledger could not take this; see `planloop logs ledger`") from None
        if rows:
            self.states[task_id] = decision.state
            self._collect(decision, rows, before)
            self._collect_for_agents(decision)
            self.observations.append(Observation(decision.state, decision.facts, status, since))
        return decision

    async def _put_back(self, task_id: str, cancel_error: Exception | None) -> None:
        """A task that cannot even be cancelled is set aside too, so that it can be deleted."""
        stored = (await loading.stored_facts(self._connection, [task_id])).get(task_id, [])
        state = loading.replayed(task_id, [*stored, *self._facts.get(task_id, [])])
        if state and not cancel_error:
            self.states[task_id] = state
            self._touch(state)
            return
        refusal = damage.report_task(task_id, cancel_error) if cancel_error else loading.absence_of(task_id)
        del self.states[task_id]
        self.set_aside.add(task_id)
        raise refusal

    def _collect(self, decision: Decision, rows: list[EventRow], before: object) -> None:
        state = decision.state
        self._touch(state)
        self._facts.setdefault(state.id, []).extend(decision.facts)
        self.writes.events += rows
        if _standing(state) != before:
            self.writes.tasks[state.id] = _row(state)
        for fact in decision.facts:
            self.writes.hold_files(state.id, event := fact.data)
            if type(event) is StepResultEvent or type(event) is StepFailed:
                self.writes.step_runs.append(_step_run(state, event, fact.time))
        counts = self.context.policy.clean_approvals
        for kind, clean in decision.trust:
            key = state.goal.project, kind
            counts[key] = self.writes.trust[key] = counts.get(key, 0) + 1 if clean else 0

    def _collect_for_agents(self, decision: Decision) -> None:
        state, goal = decision.state, decision.state.goal
        registry, writes = self.context.policy.registry, self.writes.agents
        has_parties = (goal.agent or state.team or goal.conversation) and not state.origin.replay
        if has_parties and any(isinstance(fact.data, TaskCreated | RegistryChanged) for fact in decision.facts):
            writes.parties[state.id] = PartyRow(
                state.id, goal.agent, state.team, goal.conversation, state.origin.handover
            )
        for entry in decision.entries:
            registry.take(entry)
        writes.entries += decision.entries
        for name, changes in decision.folders.items():
            writes.folders[goal.project, name] = registry.change_folder(goal.project, name, changes)

    def _touch(self, state: TaskState) -> None:
        self.touched.add(state.id)
        # A parent that only waits for its children leaves its place to them.
        if state.status in _AT_WORK and state.jobs:
            self._at_work.add(state.id)
        else:
            self._at_work.discard(state.id)


def _standing(state: TaskState) -> object:
    """What can change in a task's row, beside its time."""
    return state.status, state.settled, is_unpulled(state), state.rating and state.rating.good


def _row(state: TaskState) -> TaskRow:
    outcome, left = outcome_of(state)
    return TaskRow(
        state.id,
        state.parent,
        state.goal.project,
        state.goal.goal.encode(),
        state.goal.priority,
        state.status,
        state.settled,
        is_unpulled(state),
        state.created_at,
        state.updated_at,
        state.rating.good if state.rating else None,
        outcome,
        json.dumps(left) if left else None,
    )


def _step_run(state: TaskState, event: StepResultEvent | StepFailed, time: datetime) -> StepRunRow:
    outcome, seconds = (event.error.code, event.seconds) if type(event) is StepFailed else ("ok", 0.0)
    step = state.steps.get(event.step_id)
    seconds = seconds or (step.seconds if step else 0.0)
    checked = bool(state.goal.check or (step and step.step.check))
    expected = step.step.expected_seconds if step else None
    return StepRunRow(state.id, event.step_id, state.version, event.tool, outcome, checked, seconds, expected, time)
