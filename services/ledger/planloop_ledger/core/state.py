"""What a task's events add up to."""

from bisect import bisect_left, insort
from collections import OrderedDict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import JsonValue

from planloop_contracts.base import Problem
from planloop_contracts.content import Content
from planloop_contracts.events import AnswerGiven, ChangesPulled, Origin, PlanResultEvent, TaskCreated, TaskFailed
from planloop_contracts.files import Changes, FileChange, FileEntry, Manifest, overlay
from planloop_contracts.goal import Goal
from planloop_contracts.guidance import Guidance
from planloop_contracts.jobs import Failure, JobId, JobKind, Setback, StepOutput
from planloop_contracts.plan import OnError, Step
from planloop_contracts.protection import Reason
from planloop_contracts.references import text_of
from planloop_contracts.task import (
    ApprovalRequest,
    Approver,
    Blocker,
    Deliverable,
    PlanReason,
    PlanVersion,
    Rating,
    Status,
    StepStatus,
    Usage,
)

READ_ONLY, EACH_STEP, PLAN_FIRST, NOTIFYING, UNATTENDED = range(5)
FINISHED = (StepStatus.COMPLETED, StepStatus.FAILED, StepStatus.SKIPPED)


class Route(NamedTuple):
    """What a job needs of the fleet."""

    kind: JobKind
    tool: str | None = None
    engine: str | None = None
    uses_model: bool = False
    sandboxed: bool = False
    folders: tuple[str, ...] = ()


@dataclass(slots=True)
class Job:
    id: JobId
    route: Route
    rank: tuple[int, int]
    """Lower goes first."""
    queued_at: datetime
    token: str | None = None
    queue: str | None = None
    losses: int = 0


@dataclass(slots=True)
class StepState:
    id: str
    step: Step
    version: int
    """The plan version that brought it."""
    needs: list[str] = field(default_factory=list)
    dependents: list[str] = field(default_factory=list)
    unfinished: int = 0
    """Of its needs, or once it is expanded, of its items."""
    upstream_writers: frozenset[str] = frozenset()
    """The steps whose changes it sees."""
    status: StepStatus = StepStatus.PENDING
    attempts: int = 0
    errors: int = 0
    repeatable: bool = True
    acted: bool = False
    """An attempt that cannot be repeated has started, and no person has said to retry it."""
    shown: dict[tuple[str, str | None], None] = field(default_factory=dict)
    """The concerns about it, by kind and path, that the plan's approval covers."""
    approvals: list[tuple[ApprovalRequest, Approver]] = field(default_factory=list)
    proposal: StepOutput | None = None
    seconds: float = 0.0
    """Of its last reported attempt."""
    checked: bool = False
    built: bool = False
    """The registry has taken its proposal."""
    output: StepOutput | None = None
    error: Problem | None = None
    setbacks: list[Setback] = field(default_factory=list)
    child: str | None = None
    items: list[str] | None = None
    item: JsonValue = None
    calls: list[str] | None = None
    """If its tool makes calls, the steps that it added."""
    caller: str | None = None

    @property
    def is_item(self) -> bool:
        return self.id != self.step.id


@dataclass
class ProtectedPaths:
    """Which of a task's first `seen` paths are protected under this setting."""

    patterns: list[str] = field(default_factory=list)
    seen: int = 0
    plans_seen: int = 0
    found: dict[str, Reason] = field(default_factory=dict)
    has_listed: bool = False


@dataclass(slots=True)
class TaskState:
    id: str
    created: TaskCreated
    created_at: datetime
    updated_at: datetime
    traceparent: str
    autonomy: int
    approver: str | None
    """Who gave every approval in advance."""
    paths: list[str]
    """Every path that its workspace ever held."""
    rules_files: list[str] = field(default_factory=list)
    skill_files: list[str] = field(default_factory=list)
    """These two are paths of its snapshot."""
    protected: ProtectedPaths = field(default_factory=ProtectedPaths, compare=False)
    """A cache, which no event touches."""
    sequence: int = 0
    commands_seen: set[str] = field(default_factory=set)
    calls_seen: set[str] = field(default_factory=set)
    tokens_seen: set[str] = field(default_factory=set)
    status: Status = Status.PENDING
    status_since: datetime | None = None
    blocker: Blocker | None = None
    admitted: bool = False
    paused: bool = False
    paused_by: str | None = None
    held: bool = False
    """It was submitted as a draft, and nobody has resumed it."""
    install_allowed: bool = False
    stays_local: bool = False
    """Its results may hold the text of a protected file."""
    goal_approver: str | None = None
    """Who approved one of its plans, or its parent's, and so the later turns that hold nothing critical."""
    team: str | None = None
    usage: Usage = field(default_factory=Usage)
    warnings: list[str] = field(default_factory=list)
    failure_warnings: list[str] = field(default_factory=list)

    versions: list[PlanVersion] = field(default_factory=list)
    generated: bool = False
    """The planner wrote one of them."""
    restated: str | None = None
    guidance: Guidance | None = None
    titles: dict[str, str] = field(default_factory=dict)
    planning: PlanReason | None = None
    comments: list[str] = field(default_factory=list)
    plan_request: str | None = None
    plan_approver: Approver | None = None
    approved_by: Approver | None = None
    requests: dict[str, ApprovalRequest] = field(default_factory=dict)
    rejected_steps: set[str] = field(default_factory=set)
    """Their changes were rejected, so the next plan keeps neither them nor what rests on them."""
    reviewed: set[FileChange] = field(default_factory=set)
    """The changes whose diff a person approved."""

    steps: dict[str, StepState] = field(default_factory=dict)
    open_steps: int = 0
    to_start: OrderedDict[str, None] = field(default_factory=OrderedDict)
    to_judge: OrderedDict[str, None] = field(default_factory=OrderedDict)
    withheld: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    children: dict[str, str] = field(default_factory=dict)
    """The step of each child task that has not ended."""
    calling: dict[str, str] = field(default_factory=dict)
    """The caller of each tool call that has not ended."""
    writers: dict[str, int] = field(default_factory=dict)
    """The steps whose changes were accepted, and in which order."""
    writers_of: dict[str, list[str]] = field(default_factory=dict)
    spent: set[str] = field(default_factory=set)
    """Calls that cannot be repeated, made by steps that a later plan did not keep."""

    jobs: dict[JobId, Job] = field(default_factory=dict)
    queued: dict[Route, list[Job]] = field(default_factory=dict)
    claims: dict[str, Job] = field(default_factory=dict)

    halted_by: str | None = None
    """A failed step that stops the plan."""
    failures: list[Failure] = field(default_factory=list)
    """Those that went to the planner, the last of them from the version `failed_version`."""
    failed_version: int = 0
    replans_without_progress: int = 0
    answered: AnswerGiven | None = None
    answer_checked: bool = False
    output: JsonValue = None
    result: PlanResultEvent | None = None
    failure: TaskFailed | None = None
    error: Problem | None = None
    rating: Rating | None = None
    last_pull: ChangesPulled | None = None

    # Every decision reads these many times, and a message's fields are slow to read.
    goal: Goal = field(init=False)
    origin: Origin = field(init=False)
    parent: str | None = field(init=False)
    priority: int = field(init=False)
    deadline: datetime | None = field(init=False)
    bounds: dict[str, float] = field(init=False)

    def __post_init__(self) -> None:
        self.goal = self.created.request
        self.origin = self.created.origin
        self.parent = self.created.parent
        self.priority = self.goal.priority
        self.deadline = self.created_at + timedelta(seconds=self.goal.deadline) if self.goal.deadline else None
        self.bounds = self.goal.budget.model_dump(exclude_none=True, exclude={"replans"})

    @property
    def inputs(self) -> dict[str, JsonValue]:
        """The goal's, over the defaults of its plan."""
        plan = self.versions[-1].plan if self.versions else None
        if not (plan and plan.inputs):
            return self.goal.inputs
        given = plan.defaults | self.goal.inputs
        return given | {name: each.on(self.as_of, given[name]) for name, each in plan.inputs.items() if name in given}

    @property
    def version(self) -> int:
        return len(self.versions)

    @property
    def answer_step(self) -> StepState:
        """The plan's last step. Once the planner has ended the task, it is the last one that completed."""
        steps = self.versions[-1].plan.all_steps
        if self.answered:
            steps = [step for step in steps if self.steps[step.id].status == StepStatus.COMPLETED] or steps
        return self.steps[steps[-1].id]

    @property
    def as_of(self) -> datetime:
        return self.origin.as_of or self.created_at

    @property
    def wanted(self) -> list[Deliverable]:
        return self.versions[-1].wanted if self.versions else []

    @property
    def answer(self) -> Content:
        """The planner's text, or the last step's result. It is empty if that step failed under `on_error: continue`."""
        given = self.answered
        if given and given.answer is not None:
            result = Content(text=given.answer)
        else:
            result = output.result if (output := self.answer_step.output) else Content(text="")
        is_no_answer = given and given.outcome in ("not_in_files", "question")
        return result.model_copy(update={"nothing": True}) if is_no_answer else result

    @property
    def final(self) -> bool:
        """Whether the plan's last step makes the answer."""
        return self.answered.answer is None if self.answered else not self.versions or self.versions[-1].final

    @property
    def continuations(self) -> int:
        return sum(version.reason == "continue" for version in self.versions)

    @property
    def settled(self) -> bool:
        """Nothing more will happen to it unasked."""
        return self.status.ended and not self.jobs

    def on_error(self, step: StepState) -> OnError:
        return step.step.on_error or ("stop" if self.goal.plan and not self.origin.planned else "replan")

    def failure_of(self, step: StepState, diagnosis: str | None = None) -> Failure:
        """An item's failure is that of its step in the plan, with the item named in the error."""
        assert step.error
        message = f"item {text_of(step.item)[:200]}: {step.error.message}" if step.is_item else step.error.message
        error = Problem(code=step.error.code, message=message)
        result = step.setbacks[-1].result
        return Failure(step=self.steps[step.step.id].step, error=error, diagnosis=diagnosis, result=result)

    def changes_of(self, step_id: str) -> Changes:
        output = self.steps[step_id].output
        return output.changes if output else {}

    def files_seen_by(self, step: StepState | None) -> Manifest:
        """With no step, the workspace as all accepted changes leave it."""
        return overlay(self.origin.snapshot, self.changes_seen_by(step))

    def changes_seen_by(self, step: StepState | None) -> Changes:
        writers = self.writers if step is None else sorted(step.upstream_writers, key=self.writers.__getitem__)
        return {path: entry for writer in writers for path, entry in self.changes_of(writer).items()}

    def file_seen_by(self, step: StepState | None, path: str) -> FileEntry | None:
        for writer in reversed(self.writers_of.get(path, ())):
            if step is None or writer in step.upstream_writers:
                return self.changes_of(writer)[path]
        return self.origin.snapshot.get(path)

    def is_in_a_folder(self, path: str) -> bool:
        """Whether it is in the agent's scratch folder or the team's."""
        return path.startswith(tuple(self.origin.folders))

    def file_changes(self) -> list[FileChange]:
        """Those that go to its parent, or to the user's folder."""
        kept = tuple(self.origin.own_folders if self.parent else self.origin.folders)
        return [change for change in self._all_changes() if not change.path.startswith(kept)]

    def folder_changes(self) -> dict[str, Changes]:
        """For each folder that it stores and has changed, by name."""
        found: dict[str, Changes] = {}
        for place in self.origin.own_folders:
            for change in self._all_changes():
                if change.path.startswith(place):
                    found.setdefault(self.origin.folders[place], {})[change.path.removeprefix(place)] = change.after
        return found

    def _all_changes(self) -> list[FileChange]:
        ends = (
            (path, self.origin.snapshot.get(path), self.file_seen_by(None, path)) for path in sorted(self.writers_of)
        )
        return [FileChange(path=path, before=before, after=after) for path, before, after in ends if before != after]

    def is_live(self, job: Job) -> bool:
        """Whether its worker is believed to be at it."""
        return job.token is not None and job.id.step_id not in self.unknown

    def is_at_work(self, job: Job) -> bool:
        return self.is_live(job) and job.id.step_id not in self.calling.values()

    def is_repeatable(self, job: Job) -> bool:
        return job.id.kind != "step" or self.steps[job.id.step_id or ""].repeatable

    def open_job(self, route: Route, step_id: str | None = None, priority: int = 0) -> None:
        job = Job(JobId(self.id, route.kind, step_id), route, (-priority, self.sequence), self.updated_at)
        self.jobs[job.id] = job
        self.enqueue(job)

    def enqueue(self, job: Job) -> None:
        job.queued_at = self.updated_at
        insort(self.queued.setdefault(job.route, []), job, key=lambda queued: queued.rank)

    def detach(self, job: Job) -> None:
        """Takes it out of its queue, or away from its worker."""
        if job.token is not None:
            del self.claims[job.token]
            job.token = job.queue = None
            return
        waiting = self.queued[job.route]
        del waiting[bisect_left(waiting, job.rank, key=lambda queued: queued.rank)]
        if not waiting:
            del self.queued[job.route]

    def close_jobs(self, step_id: str | None, *kinds: JobKind) -> None:
        for kind in kinds if self.jobs else ():
            if job := self.jobs.pop(JobId(self.id, kind, step_id), None):
                self.detach(job)
