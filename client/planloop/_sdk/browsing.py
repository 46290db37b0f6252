"""Searching tasks, and following facts as they happen."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from pydantic import ValidationError

from planloop._sdk.link import Link
from planloop_contracts import browsing as b
from planloop_contracts import subjects
from planloop_contracts.content import LiveText
from planloop_contracts.endpoints import Named
from planloop_runtime.bus.connection import cancellable

_LOOK_SECONDS = 2.0
"""The bus only says when to look, and what it says can be lost."""
_GATHER_SECONDS = 0.05
_MAX_UNREAD_PIECES = 10_000


class Browsing:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def search(self, search: b.TaskSearch) -> b.TaskPage:
        return await self._link.ask(b.SEARCH_TASKS, search)

    async def waiting(self, window: b.Window) -> b.WaitingPage:
        return await self._link.ask(b.LIST_WAITING, window)

    async def projects(self, window: b.Window) -> b.ProjectPage:
        return await self._link.ask(b.LIST_PROJECT_USE, window)

    async def facts(self, query: b.FeedQuery) -> b.FeedPage:
        return await self._link.ask(b.READ_FEED, query)

    async def bookmark(self, name: str) -> int:
        return (await self._link.ask(b.OPEN_BOOKMARK, Named(name=name))).position

    async def move_bookmark(self, name: str, position: int) -> None:
        await self._link.ask(b.MOVE_BOOKMARK, b.Bookmark(name=name, position=position))

    @asynccontextmanager
    async def news(self, text_of: str | None = None) -> AsyncIterator["News"]:
        """Hears that there are new facts, and what the steps of the task `text_of` stream."""
        news = News()

        async def hear_fact(_: Msg) -> None:
            news.add(None)

        async def hear_text(message: Msg) -> None:
            with suppress(ValidationError):
                news.add(LiveText.model_validate_json(message.data))

        listeners: dict[str, Callable[[Msg], Awaitable[None]]] = {"planning.*": hear_fact, "reflection.*": hear_fact}
        if text_of:
            listeners[subjects.live(text_of)] = hear_text
        subscriptions = []
        try:
            for subject, listener in listeners.items():
                with cancellable():
                    subscriptions.append(await self._link.bus.client.subscribe(subject, cb=listener))
            yield news
        finally:
            for subscription in subscriptions:
                with suppress(NatsError), cancellable():
                    await subscription.unsubscribe()


class News:
    def __init__(self) -> None:
        self._arrived = asyncio.Event()
        self._facts = False
        self._pieces: list[LiveText] = []

    def add(self, piece: LiveText | None) -> None:
        if piece is None:
            self._facts = True
        elif len(self._pieces) < _MAX_UNREAD_PIECES:
            self._pieces.append(piece)
        self._arrived.set()

    async def wait(self) -> tuple[bool, list[LiveText]]:
        """Returns whether to look for new facts, which is also so after a silence, and the text since."""
        try:
            async with asyncio.timeout(_LOOK_SECONDS):
                await self._arrived.wait()
            await asyncio.sleep(_GATHER_SECONDS)
        except TimeoutError:
            self._facts = True
        self._arrived.clear()
        heard, self._facts, self._pieces = (self._facts, self._pieces), False, []
        return heard
