"""Requests to the ledger, with their subjects and types. Those that few commands need stand beside their messages."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import Field, JsonValue

from planloop_contracts import commands
from planloop_contracts.base import Id, Message
from planloop_contracts.files import Digest
from planloop_contracts.inference import CallRecord
from planloop_contracts.limits import KIB
from planloop_contracts.plan import Plan
from planloop_contracts.policy import Grant, SavedPlan, Trust
from planloop_contracts.task import Status, Task, TaskSummary

Question = TypeVar("Question", bound=Message)
Answer = TypeVar("Answer", bound=Message)
PIECE_BYTES = 128 * KIB


@dataclass(frozen=True)
class Endpoint(Generic[Question, Answer]):
    name: str
    question: type[Question]
    answer: type[Answer]
    per_step: bool = False
    """Every step waits for it."""

    @property
    def subject(self) -> str:
        return f"planning.ledger.{self.name}"


class Nothing(Message):
    pass


class Activity(Message):
    busy: int
    idle_seconds: float


class TaskQuery(Message):
    task_id: Id
    at: int | None = Field(None, ge=1)
    after: int | None = None
    """Holds the answer, for up to half a second, until the task has an event past this sequence number."""


class ListQuery(Message):
    status: Status | None = None
    project: str | None = None
    limit: int = Field(50, ge=1, le=100_000)


class TaskList(Message):
    tasks: list[TaskSummary]


class CallList(Message):
    calls: list[CallRecord]


class Digests(Message):
    digests: list[Digest]


class BlobQuery(Digests):
    keep: bool = True
    """Those that the ledger has are about to be used."""


class Piece(Message):
    """Part `index` of the `count` that make up a blob.

    In a put, each is a blob of at most PIECE_BYTES, or names the `parts` that a larger one is made of.
    """

    digest: Digest
    index: int = 0
    count: int = 1
    packed: bytes
    compressed: bool = False
    """With Zstandard."""
    parts: list[Digest] = []


class Pieces(Message):
    pieces: list[Piece]


class PieceQuery(Message):
    wanted: list[tuple[Digest, int]]


class Record(Message):
    """Knowledge that the ledger stores and searches by `text`, and does not interpret."""

    kind: str
    project: str
    key: str
    text: str
    body: dict[str, JsonValue]
    version: int = 0
    """In a put, 0 is the next one. Any other must be the next, or the put is refused as `stale_record`."""
    history: bool = False
    """Whether its earlier versions stay."""
    task_id: str | None = None
    """It is deleted with this task."""
    stored_at: datetime | None = None


class Use(Record):
    """That a task was shown a memory. It is the one kind that planners and executors may store."""

    kind: Literal["use"] = "use"


class RecordQuery(Message):
    """The newest versions, latest first. A null matches anything."""

    kinds: list[str] = Field(min_length=1)
    project: str | None = None
    key: str | None = None
    key_prefix: str | None = None
    task_id: str | None = None
    before: datetime | None = None
    all_versions: bool = False
    text: str | None = None
    """Only those that share terms with it, the most alike first."""
    limit: int = Field(100, ge=1, le=100_000)


class RecordCount(Message):
    count: int


class RecordList(Message):
    records: list[Record]


class Named(Message):
    name: Id
    version: int | None = None


class SavePlan(Message):
    name: Id
    goal: str
    plan: Plan
    inputs: dict[str, JsonValue] = {}
    project: str | None = None
    notes: list[str] = []


class GrantPlan(Message):
    name: Id
    version: int
    grant: Grant | None


class RevokeTrust(Message):
    project: str | None = None
    kind: str | None = None


class PolicyView(Message):
    plans: list[SavedPlan]
    """The newest version of each."""
    trust: list[Trust]


NOTE_USE = Endpoint("worker.note_use", Use, Record)
RECORD_CALL = Endpoint("worker.call", CallRecord, Nothing)

SUBMIT = Endpoint("command.submit", commands.Submit, Task)
FORK = Endpoint("command.fork", commands.Fork, Task)
APPROVE = Endpoint("command.approve", commands.Approve, Task)
REJECT = Endpoint("command.reject", commands.Reject, Task)
REPLY = Endpoint("command.reply", commands.Reply, Task)
CANCEL = Endpoint("command.cancel", commands.Cancel, Task)
PAUSE = Endpoint("command.pause", commands.Pause, Task)
RESUME = Endpoint("command.resume", commands.Resume, Task)
SETTLE = Endpoint("command.settle", commands.Settle, Task)
SET_AUTONOMY = Endpoint("command.autonomy", commands.SetAutonomy, Task)
EDIT_PLAN = Endpoint("command.edit", commands.EditPlan, Task)
ALLOW_INSTALL = Endpoint("command.allow_install", commands.AllowInstall, Task)
RATE = Endpoint("command.rate", commands.Rate, Task)
MARK_PULLED = Endpoint("command.pulled", commands.MarkPulled, Task)
DELETE_TASK = Endpoint("command.delete", TaskQuery, Nothing)
SAVE_PLAN = Endpoint("command.save_plan", SavePlan, SavedPlan)
GRANT_PLAN = Endpoint("command.grant_plan", GrantPlan, SavedPlan)
DELETE_PLAN = Endpoint("command.delete_plan", Named, Nothing)
REVOKE_TRUST = Endpoint("command.revoke_trust", RevokeTrust, Nothing)

GET_TASK = Endpoint("query.task", TaskQuery, Task)
LIST_TASKS = Endpoint("query.tasks", ListQuery, TaskList)
GET_CALLS = Endpoint("query.calls", TaskQuery, CallList)
GET_PLAN = Endpoint("query.plan", Named, SavedPlan)
GET_POLICY = Endpoint("query.policy", Nothing, PolicyView)
ACTIVITY = Endpoint("query.activity", Nothing, Activity)

MISSING_BLOBS = Endpoint("record.missing_blobs", BlobQuery, Digests)
PUT_PIECES = Endpoint("record.put_pieces", Pieces, Nothing)
GET_PIECES = Endpoint("record.get_pieces", PieceQuery, Pieces)
PUT_RECORD = Endpoint("record.put", Record, Record)
FIND_RECORDS = Endpoint("record.find", RecordQuery, RecordList)
DELETE_RECORDS = Endpoint("record.delete", RecordQuery, RecordCount)
