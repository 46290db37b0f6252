"""Schedules and watches, which start a saved plan by themselves, and their runs."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from planloop_contracts.base import Id, Message
from planloop_contracts.endpoints import Endpoint, Named, Nothing
from planloop_contracts.goal import Autonomy, Project
from planloop_contracts.task import Folder

NotifyOn = Literal["all", "problems"]
RunState = Literal["queued", "running", "saving", "done", "failed", "skipped"]
SETTLE_SECONDS = 3.0
STALE_RUN = "stale_request"


class Trigger(Message):
    name: Id
    plan: Id
    folder: Folder
    project: Project
    autonomy: Autonomy
    inputs: dict[str, JsonValue] = {}
    notify: list[str] = []
    """What its own notifications go to, such as `desktop` or `Slack`. Addresses and commands stay in the home."""
    notify_on: NotifyOn = "all"
    since: datetime
    """When it was set up. For a schedule, the runs that were due up to this time are dealt with."""
    last_task: str | None = None
    last_run: datetime | None = None
    last_error: str | None = None


class Schedule(Trigger):
    kind: Literal["schedule"] = "schedule"
    cron: str
    timezone: str
    rewinds: int = 0
    """How often `since` was found in the future, after a clock that was ahead, and set back."""


class Watch(Trigger):
    """Its paths are within `folder`, whose `watched` is where it looks."""

    kind: Literal["watch"] = "watch"
    match: list[str] = []
    file_input: str
    """The plan's input that gets the file's path."""
    append: str | None = None
    sheet: str | None = None
    move: str | None = None
    settle_seconds: float = Field(ge=0, le=86_400)
    actor: str
    """Who set it up, and so approved the appending and the moving."""


class FileVersion(Message):
    path: str
    stamp: str
    """Its inode, size and date, which a rename keeps."""
    size: int
    digest: str | None = None


class Run(Message):
    id: Id
    """Also its task's."""
    has_task: bool = False
    trigger: Id
    state: RunState = "queued"
    as_of: datetime
    started_at: datetime
    ended_at: datetime | None = None
    file: FileVersion | None = None
    waits: str | None = None
    """What a person must do before it goes on."""
    result: str = ""
    """What it did, or why it failed or was skipped."""
    warnings: list[str] = []
    notify_error: str | None = None
    rows: int | None = None
    moved_to: str | None = None
    delivery: Id | None = None
    """The task that appends its rows and moves its file."""
    outputs: dict[str, str] = {}
    """Internal, as are the fields below: the digests of the files that it wrote in the watched folder."""
    is_private: bool = False
    """Its task or its delivery was given a protected file, which its rows and its result may quote."""
    is_ready: bool = False
    """Its plan has run, and only the delivery is left."""
    delivery_tries: int = 0
    delivers_alone: bool = False
    is_dismissed: bool = False
    """It failed, and its file has since been taken away or renamed."""
    is_announced: bool = False
    revision: int = 0

    @property
    def has_ended(self) -> bool:
        return self.state in ("done", "failed", "skipped")

    def changed(self, **fields: object) -> "Run":
        return self.model_copy(update=fields | {"revision": self.revision + 1})


class TriggerStatus(Message):
    """A schedule or a watch, as its readers see it."""

    trigger: Schedule | Watch
    problem: str | None
    next_run: datetime | None
    """Null for a watch."""
    last: Run | None
    under_way: list[Run]
    failed: list[Run]
    """Those that can be retried: a schedule's last run, or the last run of each of a watch's files."""


class PutTrigger(Message):
    trigger: Schedule | Watch


class Progress(Message):
    """Stored all at once. It is refused if another revision of one of the runs came first. A null changes nothing."""

    trigger: Id
    runs: list[Run] = []
    since: datetime | None = None
    rewinds: int | None = None
    problem: str | None = None
    """An empty one clears the last."""


class Overview(Message):
    triggers: list[Schedule | Watch]
    names: list[str]
    """Those of damaged ones too, which can only be removed or replaced."""
    open_runs: list[Run]
    """Those that have not ended, or are yet to be announced. Oldest first."""


class RunQuery(Message):
    """Newest first. A null matches anything."""

    trigger: Id
    id: str | None = None
    path: str | None = None
    stamp: str | None = None
    output: str | None = None
    failed: bool = False
    """Only those that can be retried."""
    limit: int = Field(20, ge=1, le=100_000)


class RunList(Message):
    runs: list[Run]


PUT_TRIGGER = Endpoint("command.put_trigger", PutTrigger, Nothing)
NOTE_PROGRESS = Endpoint("command.note_trigger", Progress, Nothing)
DELETE_TRIGGER = Endpoint("command.delete_trigger", Named, Nothing)
GET_TRIGGERS = Endpoint("query.triggers", Nothing, Overview)
FIND_RUNS = Endpoint("query.runs", RunQuery, RunList)
