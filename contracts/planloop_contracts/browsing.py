"""Reading many tasks and facts, a page at a time."""

from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, Field

from planloop_contracts.base import Id, Message
from planloop_contracts.endpoints import Endpoint, Named, Nothing
from planloop_contracts.events import Fact
from planloop_contracts.goal import Project
from planloop_contracts.task import ApprovalRequest, Blocker, Status, TaskSummary

Count = Annotated[int, Field(ge=0, le=2**53)]
PageSize = Annotated[int, Field(ge=0, le=1000)]


class Place(Message):
    """Where a task stands in a list."""

    ended: bool
    created_at: AwareDatetime
    id: Id


class TaskSearch(Message):
    """Tasks under way come first, and within both groups the newest."""

    text: str = ""
    """Each of its words is in the goal, in any case, or begins the id."""
    statuses: list[Status] = []
    project: Project | None = None
    parent: Id | None = None
    """Without it, no child task is listed."""
    after: Place | None = None
    limit: PageSize = 50


class TaskPage(Message):
    tasks: list[TaskSummary]
    next: Place | None
    counts: dict[Status, int]
    """Of all pages, as if `statuses` were empty."""


class Window(Message):
    offset: Count = 0
    limit: PageSize = 50


class Waiting(Message):
    """A task with something of its own for a person to answer."""

    task: TaskSummary
    requests: list[ApprovalRequest]
    blocker: Blocker | None
    unknown_steps: list[str]


class WaitingPage(Message):
    waiting: list[Waiting]
    """Oldest first."""
    total: int


class ProjectUse(Message):
    project: str
    tasks: int
    active: int
    updated_at: datetime


class ProjectPage(Message):
    projects: list[ProjectUse]
    total: int


class FeedQuery(Message):
    task_id: Id | None = None
    after: Count | None = 0
    """A sequence number of that task, or else a position among all facts. Null is the present."""
    types: list[str] = []
    limit: PageSize = 200


class FeedPage(Message):
    facts: list[tuple[int, Fact]]
    """Each with its number."""
    through: int
    """What to ask `after` next."""
    more: bool


class Bookmark(Message):
    """How far a reader of all facts has got."""

    name: Id
    position: Count


SEARCH_TASKS = Endpoint("query.search_tasks", TaskSearch, TaskPage)
LIST_WAITING = Endpoint("query.waiting", Window, WaitingPage)
LIST_PROJECT_USE = Endpoint("query.project_use", Window, ProjectPage)
READ_FEED = Endpoint("query.feed", FeedQuery, FeedPage)
OPEN_BOOKMARK = Endpoint("record.open_bookmark", Named, Bookmark)
"""A new one starts at the present."""
MOVE_BOOKMARK = Endpoint("record.move_bookmark", Bookmark, Nothing)
