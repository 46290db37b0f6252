"""The steps as a graph: which wait for which, and whose changes each one sees."""

from collections.abc import Collection, Iterator, Mapping

from pydantic import JsonValue

from planloop_contracts.plan import Plan, Step, in_running_order
from planloop_contracts.task import StepStatus
from planloop_ledger.core.arguments import call_of
from planloop_ledger.core.state import FINISHED, StepState, TaskState


def parts_of(step: StepState, steps: Mapping[str, StepState]) -> Iterator[StepState]:
    """Its items and its tool calls, and theirs."""
    for part in (steps[part_id] for part_id in step.items or step.calls or ()):
        yield part
        yield from parts_of(part, steps)


def reusable_steps(state: TaskState, plan: Plan, stale: Collection[str] = ()) -> list[str]:
    """The steps whose work carries over to this plan: done, unchanged, and resting only on such steps."""
    steps, needs = {step.id: step for step in plan.all_steps}, plan.dependencies()
    done: set[str] = set()
    kept = []
    for step_id in in_running_order(needs):
        old, new = state.steps.get(step_id), steps[step_id]
        if old is None or step_id in stale or step_id in state.rejected_steps:
            continue
        if (old.step.action, old.step.check) != (new.action, new.check):
            continue
        if set(old.needs) == set(needs[step_id]) <= done:
            if old.status == StepStatus.COMPLETED:
                done.add(step_id)
            if old.status == StepStatus.COMPLETED or (old.items is not None and old.status != StepStatus.FAILED):
                kept.append(step_id)
    return kept


def adopt_plan(state: TaskState, plan: Plan, kept: list[str]) -> None:
    old_steps, old_writers = _forked(state, plan) if kept and not state.steps else (state.steps, list(state.writers))
    calls = {step.id: call_of(state, step) for step in state.steps.values() if step.acted}
    state.steps, state.writers, state.writers_of = {}, {}, {}
    needs, keeps = plan.dependencies(), set(kept)
    for step in plan.all_steps:
        new = state.steps[step.id] = StepState(step.id, step, state.version, needs[step.id])
        if step.id in keeps:
            _carry_over(state, new, old_steps)
        elif (old := old_steps.get(step.id)) and old.status not in FINISHED:
            # Work that an edit or a replan interrupted goes on under its idempotency key.
            same = old.step.action == step.action and set(old.needs) == set(new.needs) <= keeps
            new.version = old.version if same else new.version
    # A planner that goes a step at a time may come up with a call again, beside the step that made it.
    goes_on = state.version > 1 and not state.versions[-2].final
    state.spent.update(
        call for name, call in calls.items() if goes_on or not (name in state.steps and state.steps[name].acted)
    )
    for writer in old_writers:
        if writer in state.steps and state.steps[writer].status == StepStatus.COMPLETED:
            accept_changes(state, state.steps[writer])
    for step_id in in_running_order(needs):
        _link(state, state.steps[step_id])
    state.open_steps = sum(step.status not in FINISHED for step in state.steps.values())
    for ready in state.steps.values():
        if ready.status not in FINISHED and not ready.unfinished:
            state.to_start[ready.id] = None


def _forked(state: TaskState, plan: Plan) -> tuple[dict[str, StepState], list[str]]:
    """What a fork brings along, as the steps and the writers of a plan before its first."""
    carried, steps = state.origin.carried, {}
    for step in plan.all_steps:
        parent = steps[step.id] = StepState(step.id, step, state.version)
        if (items := state.origin.carried_items.get(step.id)) is not None:
            steps.update(_items_of(parent, items))
    for step_id, output in carried.items():
        steps[step_id].status, steps[step_id].output = StepStatus.COMPLETED, output
    for step_id in state.origin.carried_acts:
        steps[step_id].repeatable, steps[step_id].acted = False, True
    for parent in (steps[step_id] for step_id in state.origin.carried_items if step_id in carried):
        for item_id in parent.items or ():
            if item_id not in carried:
                steps[item_id].status = StepStatus.SKIPPED
    return steps, list(carried)


def _carry_over(state: TaskState, new: StepState, old_steps: dict[str, StepState]) -> None:
    old = old_steps[new.id]
    new.version, new.status, new.attempts, new.output = old.version, old.status, old.attempts, old.output
    new.child, new.items, new.repeatable, new.acted = old.child, old.items, old.repeatable, old.acted
    new.error, new.calls = old.error, old.calls
    for item in (old_steps[item_id] for item_id in old.items or []):
        stays = item.status == StepStatus.COMPLETED or old.status in FINISHED
        state.steps[item.id] = item if stays else _item_of(new, item.id, item.item)
    for caller in (new, *(state.steps[item_id] for item_id in old.items or ())):
        state.steps.update({call: old_steps[call] for call in caller.calls or ()})


def _link(state: TaskState, step: StepState) -> None:
    for need in step.needs:
        state.steps[need].dependents.append(step.id)
    step.unfinished = sum(state.steps[need].status not in FINISHED for need in step.needs)
    step.upstream_writers = _writers_among(state, step.needs)
    if step.items is not None:
        for item in step.items:
            state.steps[item].upstream_writers = step.upstream_writers
        step.unfinished = sum(state.steps[item].status not in FINISHED for item in step.items)
    if written := state.writers and state.writers.keys() & (part.id for part in parts_of(step, state.steps)):
        step.upstream_writers |= written


def _writers_among(state: TaskState, step_ids: list[str]) -> frozenset[str]:
    if not state.writers:
        return frozenset()
    upstream = {id(writers): writers for writers in (state.steps[step_id].upstream_writers for step_id in step_ids)}
    return frozenset(step_id for step_id in step_ids if step_id in state.writers).union(*upstream.values())


def _item_of(parent: StepState, item_id: str, item: JsonValue) -> StepState:
    step = parent.step.model_copy(update={"for_each": []})
    return StepState(
        item_id, step, parent.version, dependents=[parent.id], upstream_writers=parent.upstream_writers, item=item
    )


def _items_of(parent: StepState, items: list[JsonValue]) -> dict[str, StepState]:
    parent.items = [f"{parent.id}[{index}]" for index in range(len(items))]
    parent.status, parent.unfinished = StepStatus.RUNNING, len(items)
    return {item_id: _item_of(parent, item_id, item) for item_id, item in zip(parent.items, items, strict=True)}


def expand(state: TaskState, parent: StepState, items: list[JsonValue]) -> None:
    state.steps.update(_items_of(parent, items))
    state.open_steps += len(items)
    state.to_start.update(dict.fromkeys(parent.items or [parent.id]))


def add_call(state: TaskState, caller: StepState, step_id: str, step: Step) -> None:
    assert caller.calls is not None
    caller.calls.append(step_id)
    call = state.steps[step_id] = StepState(step_id, step, caller.version, caller=caller.id)
    call.upstream_writers = caller.upstream_writers
    state.calling[step_id] = caller.id
    state.open_steps += 1
    state.to_start[step_id] = None


def accept_changes(state: TaskState, step: StepState) -> None:
    if changes := state.changes_of(step.id):
        state.writers[step.id] = len(state.writers)
        state.paths += (path for path in changes if path not in state.writers_of)
        for path in changes:
            state.writers_of.setdefault(path, []).append(step.id)


def finish(state: TaskState, step: StepState, status: StepStatus) -> None:
    step.status = status
    state.open_steps -= 1
    if (caller := state.calling.pop(step.id, None)) and step.id in state.writers:
        state.steps[caller].upstream_writers |= {step.id}
    for dependent in (state.steps[step_id] for step_id in step.dependents):
        dependent.unfinished -= 1
        if not dependent.unfinished:
            dependent.upstream_writers = _writers_among(state, [*dependent.needs, *(dependent.items or [])])
            state.to_start[dependent.id] = None


def drop(state: TaskState, step_ids: list[str]) -> None:
    """Skips these steps, which include all that are open, and takes back their changes."""
    for step in (state.steps[step_id] for step_id in step_ids):
        step.status, step.output, step.proposal = StepStatus.SKIPPED, None, None
    writers, state.writers, state.writers_of, state.open_steps = state.writers, {}, {}, 0
    for writer in writers:
        accept_changes(state, state.steps[writer])


def reopen(state: TaskState, step: StepState) -> None:
    """Puts the step up for its next decision."""
    step.status = StepStatus.RUNNING if step.proposal or step.items is not None else StepStatus.PENDING
    (state.to_judge if step.proposal else state.to_start)[step.id] = None


def reopen_waiting_steps(state: TaskState) -> None:
    """Withdraws every request, so that what waited is judged afresh."""
    for step_id in (*state.withheld, *(request.step_id for request in state.requests.values())):
        if step_id:
            reopen(state, state.steps[step_id])
    state.withheld.clear()
    state.requests.clear()
    state.plan_request = None
