"""Random plans, workers, people and fleets against the core. For a longer search, set CORE_SEED and CORE_EXAMPLES."""

import os
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import get_args

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from planloop_contracts import commands as c
from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Alternatives, Answered, Checked, Diagnosed, Evaluated, Listed
from planloop_contracts.task import PlanReason, Status
from planloop_ledger.core import review
from planloop_ledger.core.messages import Reconsider
from planloop_ledger.core.progress import advance
from planloop_ledger.core.schedule import next_offers
from planloop_ledger.core.status import TRANSITIONS
from tests.support.core import TOOLS, Handle, World, error, fleet, output, planned, step
from tests.support.core_oracle import GRANTED_PATH, GRANTED_URL, PROTECTED, Oracle

PATHS = [GRANTED_PATH, "other.txt", "new.txt", PROTECTED]
ERRORS = ["tool_error", "timeout", "worker_lost", "model_unavailable"]
REFUSALS = ("stale_request", "task_ended", "task_busy", "not_unknown", "bad_input", "invalid_plan")
# One draw seeds a whole run. Drawing each field is far slower, and a seed for each move repeats too often.
dice = st.runner().map(lambda machine: machine.rng)


def random_step(rng, index):
    earlier = [f"s{number}" for number in range(index)]
    reference = f"{{{{{rng.choice(earlier)}}}}}" if earlier else "first"
    options = {
        "needs": rng.sample(earlier, min(index, rng.choice([0, 0, 1, 2]))),
        "retries": rng.choice([0, 0, 1]),
        "on_error": rng.choice([None, "replan", "continue", "stop"]),
        "confirm": rng.random() < 0.1,
        "check": {"contains": "done"} if rng.random() < 0.15 else None,
        "for_each": rng.choice([None] * 9 + ["*.txt", ["x", "y"], [reference]]),
    }
    text = "{{item}}" if options["for_each"] else rng.choice(["a", PROTECTED, reference])
    tool = rng.choice([*TOOLS, "send", None])
    if tool is None:
        return step(f"s{index}", objective=f"see to {text}", **options)
    values = {"text": text, "path": rng.choice(PATHS), "url": rng.choice([GRANTED_URL, "http://other.test/"])}
    return step(f"s{index}", tool, **{name: values[name] for name in TOOLS[tool].parameters["properties"]}, **options)


def random_steps(rng, old=None):
    """Most of an old plan stays, as it does when a planner or a person changes one."""
    steps = old.as_written()["steps"] if old else [None] * rng.randint(1, 4)
    steps = [same if same and rng.random() < 0.7 else random_step(rng, index) for index, same in enumerate(steps)]
    if old and rng.random() < 0.3:
        # A changed check keeps no result, so the same call comes up again.
        steps = [same | {"check": {"contains": str(rng.random())}} for same in steps]
    return steps


def random_answer(rng, request):
    final, luck = rng.random() < 0.6, rng.random()
    if request.reason == "continue" and luck < 0.6:
        count = len(request.plan.steps)
        return planned(*(random_step(rng, count + more) for more in range(rng.randint(1, 2))), final=final)
    if request.reason == "continue" or luck > 0.95:
        return Answered(answer=rng.choice([None, "done"]))
    if request.alternatives > 1 and not request.plan:
        return Alternatives(options=[planned(*random_steps(rng), final=final) for _ in range(request.alternatives)])
    return planned(*random_steps(rng, request.plan), final=final)


class Lifecycle(RuleBasedStateMachine):
    transitions = set()
    reasons = set()

    @initialize(rng=st.randoms(use_true_random=True))
    def set_up(self, rng):
        self.rng = rng
        self.world = World(protected=[PROTECTED], trust_after=rng.choice([None, 1]), max_child_depth=2)
        self.world.save_plan(*random_steps(rng), paths=[GRANTED_PATH], hosts=["good.test"])
        self.oracle = Oracle(self.world)
        self.world.on_fact = self.oracle.see
        self.attempts = []
        self.submit(rng)

    def pick(self, rng):
        states = self.world.states
        going = [task_id for task_id, state in states.items() if not state.status.ended]
        return Handle(self.world, rng.choice(going if going and rng.random() < 0.95 else list(states)))

    def offers(self):
        context = self.world.context
        return [job for job, _ in next_offers(self.world.states.values(), context.fleet.slots, (), context)]

    def claim(self, job):
        if attempt := Handle(self.world, job.task_id).claim(job.step_id, job.kind):
            self.attempts.append(attempt)
            self.oracle.may_see(attempt.assignment)
            assert next(advance(self.world.states[job.task_id], self.world.context), None) is None
        return attempt

    def success(self, attempt, rng=None):
        request, kind = attempt.assignment.request, attempt.job.kind
        if kind == "plan":
            return random_answer(rng, request) if rng else planned(step("last"))
        if kind == "expand":
            return Listed(items=["x", "y"][: rng.randint(0, 2) if rng else 2])
        if kind == "step" and request.step.tool == "write":
            return output(changes={request.step.args["path"]: rng.choice("ab") if rng else "a"})
        if kind == "step" and request.step.tool == "python" and rng:
            return output(changes={rng.choice(PATHS): rng.choice(["a", "b", None])})
        others = {"check": Checked(), "diagnose": Diagnosed(diagnosis="why"), "evaluate": Evaluated(verdict="fine")}
        return others.get(kind, output())

    @rule(rng=dice)
    def submit(self, rng):
        if sum(not state.status.ended for state in self.world.states.values()) > 2:
            return
        source = rng.choice(["planner", "planner", "person", "person", "saved"])
        self.world.submit(
            *(random_steps(rng) if source == "person" else ()),
            **({"plan": "saved"} if source == "saved" else {}),
            merge=rng.choice([None, None, {"tool": "echo"}, {"tool": "echo", "args": {"text": "{{s0}}"}}]),
            autonomy=rng.choice([0, 1, 2, 2, 3, 3, 4]),
            files=[GRANTED_PATH, "other.txt", PROTECTED][: rng.randint(2, 3)],
            yes=rng.random() < 0.1,
            check=rng.choice([None, None, {"contains": "done"}]),
            budget=rng.choice([None] * 6 + [{"steps": 2}, {"seconds": 3}]),
            deadline=rng.choice([None] * 5 + [100]),
            choose=rng.choice([None, "person", "person", "fastest"]),
            draft=rng.random() < 0.05,
            read_only=rng.choice([None] * 5 + ["other.txt"]),
        )

    @rule(rng=dice)
    def time_goes_by(self, rng):
        """Hypothesis picks rules evenly, and tasks get far only if work outweighs upsets."""
        moves = [self.work] * 8 + [self.answer] * 4 + [self.review, self.steer, self.stray, self.change_surroundings]
        for _ in range(12):
            rng.choice(moves)(rng)
            self.every_task_works_or_waits_for_a_named_thing()

    @rule(rng=dice)
    def work(self, rng):
        if (jobs := self.offers()) and rng.random() < 0.8:
            self.claim(rng.choice(jobs))
        if (running := [attempt for attempt in self.attempts if attempt.is_honoured]) and rng.random() < 0.7:
            attempt, luck = rng.choice(running), rng.random()
            if luck < 0.1:
                attempt.expire()
            else:
                attempt.report(error(rng.choice(ERRORS)) if luck < 0.3 else self.success(attempt, rng))

    @rule(rng=dice)
    def stray(self, rng):
        """A claim for a job that was not offered, or a message that comes late or twice."""
        if jobs := list(self.pick(rng).state.jobs):
            self.claim(rng.choice(jobs))
        if stale := [attempt for attempt in self.attempts if not attempt.is_honoured]:
            attempt = rng.choice(stale)
            self.world.send(attempt.job.task_id, Reconsider())
            before = len(self.world.facts[attempt.job.task_id])
            self.world.send(attempt.job.task_id, attempt.claim)
            attempt.report(self.success(attempt, rng))
            attempt.expire()
            assert len(self.world.facts[attempt.job.task_id]) == before

    def command(self, task, give):
        before = task.state.sequence
        try:
            give()
        except PlanloopError as refusal:
            assert refusal.code in REFUSALS
            assert task.state.sequence == before

    @rule(rng=dice)
    def answer(self, rng):
        task = self.pick(rng)
        if task.state.unknown and rng.random() < 0.5:
            verdict = rng.choice(["done", "retry", "fail"])
            self.command(task, lambda: task.command(c.Settle, step_id=task.state.unknown[0], verdict=verdict))
        elif task.state.paused or (task.state.held and not task.status.ended):
            task.command(c.Resume)
        elif requests := list(task.state.requests.values()):
            request, comment = rng.choice(requests), rng.choice([None, "otherwise"])
            terms = {"choice": rng.choice([None, 1, 2, 3]) if request.alternatives else None}
            self.command(
                task, lambda: task.approve(request, **terms) if rng.random() < 0.8 else task.reject(request, comment)
            )

    @rule(rng=dice)
    def review(self, rng):
        """A choice, or a comment and the planner's answer to it. The other moves seldom get that far."""
        task = self.pick(rng)
        for request in [request for request in task.state.requests.values() if request.kind == "plan"]:
            choose = partial(task.approve, request, choice=rng.randint(1, 2))
            self.command(task, choose if request.alternatives else partial(task.reject, request, "otherwise"))
            for job in [job for job in self.offers() if job.task_id == task.id and job.kind == "plan"]:
                if attempt := self.claim(job):
                    attempt.report(self.success(attempt, rng))

    @rule(rng=dice)
    def steer(self, rng):
        task = self.pick(rng)
        plan = task.state.versions[-1].plan if task.state.versions else None
        moves = [
            *[lambda: task.command(c.SetAutonomy, autonomy=rng.randint(0, 4))] * 4,
            *[lambda: task.command(c.Pause)] * 2,
            *[lambda: task.edit(*random_steps(rng, plan))] * 2,
            lambda: task.command(c.Cancel),
            lambda: task.fork(at=rng.choice([None, rng.randint(1, task.state.sequence)])),
        ]
        self.command(task, rng.choice(moves))

    @rule(rng=dice)
    def change_surroundings(self, rng):
        world, luck = self.world, rng.random()
        if luck < 0.1:
            world.revoke_grant()
        elif luck < 0.2:
            world.policy.clean_approvals.clear()
        elif luck < 0.3:
            world.now += timedelta(seconds=60)
        else:
            world.has_room = rng.random() < 0.8
            world.fleet = fleet(rng.sample(["tools", "planner", "reflection", "model"], rng.choice([0, 0, 1])))
            self.reconsider()

    def reconsider(self):
        for task_id in list(self.world.states):
            self.world.send(task_id, Reconsider())

    @invariant()
    def every_task_works_or_waits_for_a_named_thing(self):
        for state in self.world.states.values():
            reasons = {
                Status.PENDING: not state.versions,
                Status.PLANNING: state.jobs,
                Status.DRAFT: state.held
                or (state.withheld and state.autonomy == 0)
                or (state.autonomy == 0 and review.due(state, None)),
                Status.PENDING_APPROVAL: any(request.kind == "plan" for request in state.requests.values()),
                Status.EXECUTING: state.jobs or state.children,
                Status.WAITING_APPROVAL: state.requests,
                Status.ON_HOLD: state.blocker,
            }
            assert reasons.get(state.status, True), state.status
            if (parent := self.world.states.get(state.created.parent)) and not state.status.ended:
                assert state.autonomy <= parent.autonomy
                assert not parent.status.ended

    def cooperate(self):
        for task in [Handle(self.world, task_id) for task_id in self.world.states]:
            if task.state.paused or (task.state.held and not task.status.ended):
                task.command(c.Resume)
            if task.state.autonomy == 0 and not task.state.created.parent:
                with suppress(PlanloopError):
                    task.command(c.SetAutonomy, autonomy=1)
            if task.state.unknown and not task.state.status.ended:
                task.command(c.Settle, step_id=task.state.unknown[0], verdict="retry")
            if task.state.requests:
                task.approve(next(iter(task.state.requests.values())))
        for job in self.offers():
            self.claim(job)
        for attempt in [attempt for attempt in self.attempts if attempt.is_honoured]:
            attempt.report(self.success(attempt))

    def teardown(self):
        if not hasattr(self, "attempts"):
            return
        self.assert_replay_gives_the_state()
        self.world.fleet, self.world.has_room = fleet(), True
        self.reconsider()
        for _ in range(200):
            if not all(state.settled for state in self.world.states.values()):
                self.cooperate()
        assert all(state.settled for state in self.world.states.values()), "a cooperative world did not end every task"
        self.assert_replay_gives_the_state()
        for task in (Handle(self.world, task_id) for task_id in self.world.states):
            assert len(task.events(e.PlanResultEvent)) == (task.status == Status.COMPLETED)
            self.reasons.update(version.reason for version in task.state.versions)
        self.transitions.update(self.oracle.transitions)

    def assert_replay_gives_the_state(self):
        for task_id, state in self.world.states.items():
            assert Handle(self.world, task_id).replayed() == state


def test_the_lifecycle_keeps_its_promises():
    run_state_machine_as_test(
        seed(int(os.environ.get("CORE_SEED", 1)))(Lifecycle),
        settings=settings(
            max_examples=int(os.environ.get("CORE_EXAMPLES", 100)),
            stateful_step_count=50,
            deadline=None,
            database=None,
            phases=["generate"],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
    legal = {(before, after) for before, targets in TRANSITIONS.items() for after in targets}
    assert Lifecycle.transitions <= legal
    assert Lifecycle.reasons == set(get_args(PlanReason))
    assert {after for _, after in Lifecycle.transitions} >= set(Status) - {Status.PENDING}
