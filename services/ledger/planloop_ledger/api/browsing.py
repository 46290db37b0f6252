"""Pages of tasks, of what waits for a person, and of facts."""

from planloop_contracts import browsing as b
from planloop_contracts.endpoints import Named, Nothing
from planloop_contracts.task import TaskSummary
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.core.state import TaskState
from planloop_ledger.core.view import view_of
from planloop_ledger.engine.batch import Batch
from planloop_ledger.store import browsing

routes = Routes()


@routes.answer(b.SEARCH_TASKS)
async def search_tasks(ledger: Ledger, query: b.TaskSearch) -> b.TaskPage:
    return await browsing.search(ledger.pool, query)


@routes.answer(b.LIST_WAITING)
async def list_waiting(ledger: Ledger, window: b.Window) -> b.WaitingPage:
    """Every task under way is in memory."""

    async def read(_: Batch) -> b.WaitingPage:
        states = sorted(filter(_waits, ledger.term.states.values()), key=lambda state: state.created_at)
        shown = states[window.offset : window.offset + window.limit]
        return b.WaitingPage(waiting=[_waiting(state) for state in shown], total=len(states))

    return await ledger.term.run(read)


def _waits(state: TaskState) -> bool:
    asks = state.requests or state.unknown or (state.blocker and state.blocker.needs_person)
    return bool(asks) and not state.status.ended and not state.origin.replay


def _waiting(state: TaskState) -> b.Waiting:
    task = view_of(state)
    summary = TaskSummary(**{name: getattr(task, name) for name in TaskSummary.model_fields})
    return b.Waiting(task=summary, requests=task.requests, blocker=task.blocker, unknown_steps=list(state.unknown))


@routes.answer(b.LIST_PROJECT_USE)
async def list_project_use(ledger: Ledger, window: b.Window) -> b.ProjectPage:
    return await browsing.project_use(ledger.pool, window)


@routes.answer(b.READ_FEED)
async def read_feed(ledger: Ledger, query: b.FeedQuery) -> b.FeedPage:
    return await browsing.feed(ledger.pool, query)


@routes.answer(b.OPEN_BOOKMARK)
async def open_bookmark(ledger: Ledger, request: Named) -> b.Bookmark:
    return await browsing.open_bookmark(ledger.pool, request.name)


@routes.answer(b.MOVE_BOOKMARK)
async def move_bookmark(ledger: Ledger, bookmark: b.Bookmark) -> Nothing:
    await browsing.move_bookmark(ledger.pool, bookmark)
    return Nothing()
