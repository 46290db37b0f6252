"""Drives the ledger's pure core as its engine does, with the test in the place of workers and people."""

from collections import deque
from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

from planloop_contracts import commands, subjects
from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.content import Content
from planloop_contracts.events import Fact, Origin
from planloop_contracts.files import FileEntry, digest_of, overlay
from planloop_contracts.fleet import Heartbeat, ModelStatus
from planloop_contracts.goal import parse_goal
from planloop_contracts.inference import ModelInfo
from planloop_contracts.jobs import Failed, JobId, Planned, Report, StepOutput
from planloop_contracts.plan import parse_plan
from planloop_contracts.policy import Grant, SavedPlan
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core import family
from planloop_ledger.core.assignments import assignment_for
from planloop_ledger.core.context import Context, FleetView, Policy, Rules
from planloop_ledger.core.creation import fork_of
from planloop_ledger.core.decide import handle
from planloop_ledger.core.evolve import replay
from planloop_ledger.core.messages import Claim, Create, LeaseExpired
from planloop_ledger.core.view import family_view

TRACEPARENT = f"00-{'a' * 32}-{'b' * 16}-01"


def _tool(name, *arguments, **traits):
    parameters = {"properties": {argument: {"type": "string"} for argument in arguments}}
    return ToolSpec(name=name, description=name, parameters=parameters, **traits)


TOOLS = {
    tool.name: tool
    for tool in (
        _tool("echo", "text"),
        _tool("ask", "text", uses_model=True),
        _tool("read", "path", uses_files=True),
        _tool("write", "path", "text", effects="workspace", uses_files=True),
        _tool("python", "text", effects="workspace", sandboxed=True, uses_files=True),
        _tool("put", "url", "text", effects="outside"),
        _tool("send", "url", "text", effects="outside", repeatable=False),
    )
}


def fleet(without=(), slots=2, download_bytes=0):
    """`without` names some of: tools, planner, reflection, model."""
    queues = {subjects.step_queue("pool", sandboxed): slots for sandboxed in (False, True)}
    parts = {
        "tools": {"backend": "tools", "pool": "pool", "tools": list(TOOLS.values()), "queues": queues},
        "planner": {"queues": {subjects.PLAN_QUEUE: slots}},
        "reflection": {"queues": {subjects.REVIEW_QUEUE: slots}},
        "model": {
            "backend": "openai",
            "inference": ModelStatus(models=[ModelInfo(name="small", download_bytes=download_bytes)]),
        },
    }
    names = (name for name in parts if name not in without)
    return FleetView([Heartbeat(id=name, service=name, node="here", pid=1, **parts[name]) for name in names], TOOLS)


def step(id, tool="echo", **fields):
    """A step as a plan spells it, with `text`, `path` and `url` as its arguments."""
    args = {name: fields.pop(name) for name in ("text", "path", "url") if name in fields}
    return {"id": id, **fields} if "objective" in fields else {"id": id, "tool": tool, "args": args, **fields}


def entry(text):
    return FileEntry(digest=digest_of(text.encode()), size=len(text))


def output(text="done", changes=None):
    """`changes` maps paths to their new text, or to None for a deletion."""
    entries = {path: None if new is None else entry(new) for path, new in (changes or {}).items()}
    return StepOutput(result=Content(text=text), changes=entries)


def error(code="tool_error", message="it broke"):
    return Failed(error=Problem(code=code, message=message))


def planned(*steps, **fields):
    return Planned(plan=parse_plan({"steps": list(steps)}), **fields)


class World:
    def __init__(self, **rules):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.rules = Rules(**rules)
        self.fleet = fleet()
        self.policy = Policy()
        self.has_room = True
        self.states = {}
        self.facts = {}
        self.on_fact = lambda fact: None
        self._numbers = count(1)

    @property
    def context(self):
        return Context(self.now, self.rules, self.fleet, self.policy, self.has_room)

    def new_id(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def send(self, task_id, message):
        pending = deque(self._decide(task_id, message))
        while pending:
            sent = pending.popleft()
            try:
                pending += self._decide(*sent)
            except PlanloopError as refusal:
                pending += family.after_refusal(*sent, refusal)
        return Handle(self, task_id)

    def _decide(self, task_id, message):
        decision = handle(task_id, self.states.get(task_id), message, self.context)
        self.states[task_id] = decision.state
        for fact in decision.facts:
            self.facts.setdefault(task_id, []).append(fact)
            self.on_fact(fact)
        counts = self.policy.clean_approvals
        for kind, clean in decision.trust:
            key = decision.state.goal.project, kind
            counts[key] = counts.get(key, 0) + 1 if clean else 0
        for stored in decision.entries:
            self.policy.registry.take(stored)
        for name, changes in decision.folders.items():
            self.policy.registry.change_folder(decision.state.goal.project, name, changes)
        return decision.messages

    def submit(self, *steps, autonomy=4, merge=None, files=(), yes=False, schedule=None, earlier=(), **fields):
        """With no steps and no `plan`, the goal goes to the planner."""
        plan = {"steps": list(steps), "merge": merge} if steps else None
        goal = parse_goal({"goal": "do it", "autonomy": autonomy, "plan": plan, **fields})
        snapshot = {path: entry("as it was") for path in files}
        origin = Origin(snapshot=snapshot, approver="ann" if yes else None, schedule=schedule, earlier=earlier)
        return self.send(goal.id or self.new_id("task"), Create(goal, origin, TRACEPARENT))

    def save_plan(self, *steps, **bounds):
        """Saves it as `saved`, approved if any bounds are given."""
        grant = Grant(actor="ann", **bounds) if bounds else None
        version = self.policy.plans["saved"].version + 1 if self.policy.plans else 1
        plan = planned(*steps).plan
        self.policy.plans["saved"] = SavedPlan(name="saved", version=version, goal="do it", plan=plan, grant=grant)

    def revoke_grant(self):
        self.policy.plans["saved"] = self.policy.plans["saved"].model_copy(update={"grant": None})


class Handle:
    """One task in a world."""

    def __init__(self, world, task_id):
        self.world, self.id = world, task_id

    @property
    def state(self):
        return self.world.states[self.id]

    @property
    def view(self):
        return family_view(self.state, self.world.states)

    @property
    def status(self):
        return self.view.status

    @property
    def steps(self):
        return {step.id: step.status for step in self.view.steps}

    @property
    def request(self):
        (request,) = self.view.requests
        return request

    @property
    def concerns(self):
        return [concern.kind for concern in self.request.concerns]

    @property
    def child(self):
        (child,) = self.state.children
        return Handle(self.world, child)

    def events(self, event_type):
        return [fact.data for fact in self.world.facts[self.id] if isinstance(fact.data, event_type)]

    def replayed(self, at=None):
        return replay(Fact.model_validate_json(fact.as_json()) for fact in self.world.facts[self.id][:at])

    def command(self, command_type, **fields):
        fields = {"id": self.world.new_id("command"), "task_id": self.id, "actor": "ann"} | fields
        self.world.send(fields["task_id"], command_type(**fields))

    def approve(self, request=None, **fields):
        request = request or self.request
        self.command(commands.Approve, task_id=request.task_id, request_id=request.id, **fields)

    def reject(self, request=None, comment=None):
        request = request or self.request
        self.command(commands.Reject, task_id=request.task_id, request_id=request.id, comment=comment)

    def edit(self, *steps):
        self.command(commands.EditPlan, plan=planned(*steps).plan, version=self.state.version)

    def fork(self, at=None, **changes):
        fork = commands.Fork(task_id=self.id, new_id=self.world.new_id("fork"), at=at, **changes)
        return self.world.send(fork.new_id, fork_of(self.replayed(at), fork, TRACEPARENT, self.world.context))

    def claim(self, step_id=None, kind="step"):
        """The attempt, or None if the claim is refused."""
        job = JobId(self.id, kind, step_id)
        claim = Claim(job=job, token=self.world.new_id("token"), queue="queue", node="here")
        self.world.send(self.id, claim)
        return Attempt(self.world, claim) if claim.token in self.state.claims else None

    def do(self, step_id=None, outcome=None, kind="step", seconds=1.0):
        """Claims a job and reports on it. Returns what the worker was told."""
        attempt = self.claim(step_id, kind)
        assert attempt, f"{kind} {step_id} may not start"
        attempt.report(outcome or output(), seconds)
        return attempt.assignment

    def plan(self, *steps, **fields):
        return self.do(kind="plan", outcome=planned(*steps, **fields))


class Attempt:
    def __init__(self, world, claim):
        self.world, self.claim, self.job = world, claim, claim.job
        state = world.states[self.job.task_id]
        told = assignment_for(state, state.claims[claim.token], world.context)
        files = overlay(state.origin.snapshot if told.snapshot else {}, told.changes)
        self.assignment = SimpleNamespace(**dict(told), files=files)

    @property
    def is_honoured(self):
        return self.claim.token in self.world.states[self.job.task_id].claims

    def report(self, outcome=None, seconds=1.0):
        report = Report(job=self.job, token=self.claim.token, seconds=seconds, outcome=outcome or output())
        self.world.send(self.job.task_id, report)

    def expire(self):
        self.world.send(self.job.task_id, LeaseExpired(self.claim.token))
