"""Files in a node's cache that hold something of a task, and go when the task is deleted.

Each task has a list of its files, named for it. An executor asks the ledger which of those tasks are gone, so a node
that was down at the time catches up.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from planloop_contracts.endpoints import Nothing
from planloop_contracts.files import digest_of
from planloop_contracts.storage import FIND_DELETED, TASKS_DELETED, TaskIds
from planloop_runtime.disk import remove_tree
from planloop_runtime.idling import news_or_timeout
from planloop_runtime.service import Service
from planloop_runtime.settings import Settings

log = logging.getLogger(__name__)
_LOOK_SECONDS = 600
_IN_THE_MAKING_SECONDS = 24 * 3600


def belongs_to(settings: Settings, task_id: str, path: Path) -> None:
    """Notes that a file or folder under `settings.cache` is made for this task. Call it before writing there."""
    (lists := _lists(settings)).mkdir(mode=0o700, parents=True, exist_ok=True)
    with (lists / f"{task_id}.txt").open("a", encoding="utf-8") as listing:
        listing.write(f"{path.relative_to(settings.cache).as_posix()}\n")


def on_deletion(service: Service, forget: Callable[[], None]) -> None:
    """Calls `forget` whenever a task may have been deleted. The news can be missed while the broker is away."""

    async def hear(_: Nothing) -> None:
        forget()

    async def after_each_reconnection() -> None:
        while True:
            await service.bus.reconnection()
            forget()

    service.subscribe(TASKS_DELETED, Nothing, hear)
    service.keep_running(after_each_reconnection)


def clear_for_deleted_tasks(service: Service) -> None:
    """Keeps the cache free of their files."""
    follow_deletions(service, _tasks_with_files, remove_files_of)


def follow_deletions(
    service: Service, tasks_kept: Callable[[Settings], list[str]], remove: Callable[[Settings, str], None]
) -> None:
    """Calls `remove` for those of `tasks_kept` that are gone: at the start, after each deletion, and now and then."""
    news = asyncio.Event()

    async def clear_forever() -> None:
        while True:
            news.clear()
            if task_ids := await asyncio.to_thread(tasks_kept, service.settings):
                deleted = await service.bus.request(FIND_DELETED, TaskIds(task_ids=task_ids))
                for task_id in deleted.task_ids:
                    await asyncio.to_thread(remove, service.settings, task_id)
            await news_or_timeout(news, _LOOK_SECONDS)

    on_deletion(service, news.set)
    service.keep_running(clear_forever)


def remove_files_of(settings: Settings, task_id: str) -> None:
    listing = _lists(settings) / f"{task_id}.txt"
    try:
        for path in _listed(settings, listing):
            with suppress(FileNotFoundError):
                remove_tree(path) if path.is_dir() else path.unlink()
        listing.unlink()
    except FileNotFoundError:
        pass  # Another executor of this node was first.
    except OSError as error:
        log.warning("cannot remove a deleted task's files from the cache: %s", error)


def _lists(settings: Settings) -> Path:
    """Homes share the cache, and each one's ledger knows only its own tasks."""
    return settings.cache / "owners" / digest_of(bytes(settings.home))[:16]


def _tasks_with_files(settings: Settings) -> list[str]:
    """A list whose files have all left the cache by themselves is dropped."""
    found = []
    for listing in _lists(settings).glob("*.txt"):
        with suppress(OSError, UnicodeError):
            is_old = time.time() - listing.stat().st_mtime > _IN_THE_MAKING_SECONDS
            if is_old and not any(path.exists() for path in _listed(settings, listing)):
                listing.unlink()
            else:
                found.append(listing.stem)
    return found


def _listed(settings: Settings, listing: Path) -> list[Path]:
    return [settings.cache / line for line in listing.read_text("utf-8").split("\n")[:-1] if line]
