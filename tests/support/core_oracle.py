"""Judges a task's facts against the rules of approval and ordering, without any of the core's code or state."""

import re
from collections import Counter
from dataclasses import dataclass, field

from planloop_contracts import events as e

PROTECTED = "secret.txt"
GRANTED_PATH, GRANTED_URL = "old.txt", "http://good.test/"


@dataclass
class _Task:
    created: e.TaskCreated
    autonomy: int
    steps: dict = field(default_factory=dict)
    has_merge: bool = False
    plan_approver: str | None = None
    shown: set = field(default_factory=set)
    approvals: dict = field(default_factory=dict)
    items: dict = field(default_factory=dict)
    done: set = field(default_factory=set)
    over: set = field(default_factory=set)
    proposals: dict = field(default_factory=dict)
    sent: dict = field(default_factory=dict)
    spent: set = field(default_factory=set)
    deleted: set = field(default_factory=set)
    unseen: dict = field(default_factory=dict)
    seen: set = field(default_factory=set)
    generated: bool = False
    version: int = 0
    paused: bool = False
    released: bool = False
    may_go_on: bool = False
    is_unasked_turn: bool = False
    must_choose: bool = False
    ended: bool = False
    status: str = "pending"


def _base(step_id):
    return step_id.partition("[")[0]


def _reads(step):
    return set(re.findall(r"\{\{(s\d+)", f"{step.args} {step.objective} {step.for_each}"))


class Oracle:
    def __init__(self, world):
        self.world = world
        self.tasks = {}
        self.transitions = Counter()

    def see(self, fact):
        event = fact.data
        if isinstance(event, e.TaskCreated):
            task = self.tasks[fact.subject] = _Task(event, event.autonomy, done=set(event.origin.carried))
            task.may_go_on = event.origin.reader is not None
            task.items = dict(event.origin.carried_items)
            task.deleted = {path for kept in event.origin.carried.values() for path in kept.changes}
            assert event.autonomy <= self.world.rules.max_autonomy
            return
        task = self.tasks[fact.subject]
        if task.ended:
            aftermath = isinstance(event, e.ModelCalled | e.Notification | e.JobStopped | e.Warned)
            assert aftermath or event.TYPE.startswith("reflection."), f"{event.TYPE} after the end"
        self._follow_status(task, event)
        self._follow_people(task, event)
        self._follow_steps(task, event)

    def _follow_status(self, task, event):
        endings = {e.PlanResultEvent: "completed", e.TaskFailed: "failed", e.TaskCancelled: "cancelled"}
        status = event.status if isinstance(event, e.StatusChanged) else endings.get(type(event), task.status)
        if status != task.status:
            self.transitions[task.status, status] += 1
        task.status, task.ended = status, status in endings.values()

    def _follow_people(self, task, event):
        match event:
            case e.AutonomyChanged():
                task.may_go_on &= event.autonomy >= task.autonomy
                task.autonomy = event.autonomy
            case e.DraftReleased():
                task.released = True
            case e.TaskPaused() | e.TaskResumed():
                task.paused = isinstance(event, e.TaskPaused)
            case e.ApprovalGranted(request=request):
                assert request.plan_version == task.version
                assert event.by == "validator" or event.actor == "ann"
                task.may_go_on |= request.kind == "plan" and event.by == "human"
                task.seen |= set(request.changes if event.by == "human" else ())
                if request.alternatives:
                    assert list(task.steps.values()) == request.alternatives[request.chosen - 1].plan.all_steps
                if request.kind == "plan":
                    task.plan_approver = event.by
                    task.shown |= {(concern.step_id, concern.kind, concern.path) for concern in request.concerns}
                else:
                    task.approvals.setdefault(request.step_id, set()).add((request.kind, event.by))
            case e.StepSettled(verdict="retry"):
                del task.sent[event.step_id]

    def _follow_steps(self, task, event):
        match event:
            case e.PlanResultEvent() if task.autonomy < 4 and not task.created.parent:
                unseen = {path for step_id, paths in task.unseen.items() if step_id in task.done for path in paths}
                assert {each for each in event.files if each.before and each.path in unseen} <= task.seen
            case e.PlanEvent():
                task.is_unasked_turn = event.author == "planner" and event.reason != "comment"
                task.generated |= event.author == "planner"
                task.unseen = {step_id: paths for step_id, paths in task.unseen.items() if _base(step_id) in event.kept}
                task.must_choose = bool(event.alternatives) and task.created.request.choose == "person"
                if appended := event.reason == "continue":
                    assert event.plan.steps[: len(task.steps)] == list(task.steps.values()), "the past was rewritten"
                    task.spent |= set(task.sent.values())
                task.steps, task.version = {step.id: step for step in event.plan.all_steps}, event.version
                task.has_merge, task.plan_approver, task.shown, task.approvals = bool(event.plan.merge), None, set(), {}
                task.done = {step_id for step_id in task.done if _base(step_id) in event.kept}
                task.over = task.over if appended else set(task.done)
                task.spent |= {call for step_id, call in task.sent.items() if step_id not in task.done}
                task.sent = {step_id: call for step_id, call in task.sent.items() if step_id in task.done}
            case e.StepExpanded():
                task.items[event.step_id] = event.items
            case e.StepEvent():
                self._may_start(task, event.step_id)
            case e.StepReported():
                task.proposals[event.step_id] = event.output.changes
            case e.StepResultEvent():
                self._may_change(task, event.step_id)
                task.done.add(event.step_id)
                task.over.add(event.step_id)
            case e.StepFailed() | e.StepSkipped():
                task.approvals[event.step_id] = {a for a in task.approvals.get(event.step_id, ()) if a[0] == "step"}
                if not getattr(event, "will_retry", False):
                    task.done.discard(event.step_id)
                    task.over.add(event.step_id)

    def _granted(self, task):
        saved = self.world.policy.plans.get("saved")
        return (
            task.version == 1 and saved and saved.grant and task.created.origin.saved_plan == ("saved", saved.version)
        )

    def _approved(self, task, step_id, kinds=("step",), in_bounds=True, only_person=False):
        given = task.approvals.get(step_id, ())
        if any((kind, "human") in given for kind in kinds):
            return True
        trusted = self.world.rules.trust_after and any(self.world.policy.clean_approvals.values())
        standing = in_bounds if self._granted(task) else trusted
        return not only_person and standing and any((kind, "validator") in given for kind in kinds)

    def _argument(self, task, step_id, name):
        value = task.steps[_base(step_id)].args.get(name)
        if value == "{{item}}":
            return task.items[_base(step_id)][int(step_id.partition("[")[2][:-1])]
        return value

    def _may_start(self, task, step_id):
        step, level = task.steps[_base(step_id)], task.autonomy
        assert not task.paused
        assert step_id not in task.over, "a finished step starts again"
        assert {*step.needs, *_reads(step)} <= task.done, "it starts before its dependencies"
        if step.id == "merge" and task.has_merge:
            assert task.steps.keys() - {"merge"} <= task.over
        if level == 0:
            assert step.tool in ("echo", "ask", "read", "python")
        if level == 1 or step.confirm:
            assert self._approved(task, step_id, only_person=step.confirm)
        assert task.released or not task.created.request.draft
        if level == 2 or (level and task.must_choose):
            is_covered = task.may_go_on and task.is_unasked_turn and step.tool not in ("put", "send")
            assert task.plan_approver == "human" or (task.plan_approver and (self._granted(task) or is_covered))
        if level < 4 and step.tool in ("put", "send"):
            spelled_out = not _reads(step) and not isinstance(step.for_each, str)
            in_bounds = step.args.get("url") == GRANTED_URL
            planned = spelled_out and (step.id, "outside", None) in task.shown
            assert planned or self._approved(task, step_id, in_bounds=in_bounds), "an outside call is not approved"
        if step.tool == "send":
            call = None if _reads(step) else (step.args.get("url"), self._argument(task, step_id, "text"))
            assert step_id not in task.sent and (call is None or call not in task.spent), "it cannot be repeated"
            task.sent[step_id] = call

    def _may_change(self, task, step_id):
        step, changes = task.steps[_base(step_id)], task.proposals[step_id]
        task.unseen[step_id] = set(changes if task.generated and step.tool else ())
        for path in changes if step.tool and task.autonomy < 4 else ():
            assert task.autonomy > 0
            exists = path in task.created.origin.snapshot and path not in task.deleted
            if path == PROTECTED or (exists and not task.generated):
                # What a generated plan's code does to a file that it was given is left to the task's diff.
                kinds = (
                    ("changes",) if step.tool == "python" and not (task.generated and exists) else ("step", "changes")
                )
                shown = (step.id, "protected" if path == PROTECTED else "overwrite", path) in task.shown
                assert shown or self._approved(task, step_id, kinds, path == GRANTED_PATH, path == PROTECTED), path
        task.deleted |= {path for path, new in changes.items() if new is None}

    def may_see(self, assignment):
        """A protected file reaches only what a person approved."""
        task, step_id = self.tasks[assignment.job.task_id], assignment.job.step_id
        if task.autonomy < 4 and assignment.job.kind == "step" and PROTECTED in assignment.files:
            shown = (_base(step_id), "protected", PROTECTED) in task.shown
            assert shown or self._approved(task, step_id, only_person=True)
