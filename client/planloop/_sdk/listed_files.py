"""Uploads this home's listed files when the ledger asks for them. The host does that, or else a waiting client."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from pydantic import ValidationError

from planloop._sdk.link import Link
from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.listed_files import Stamps, Uploads, holder_subject
from planloop_runtime.settings import Settings
from planloop_workspace.listing import ListedFile, Listing

_ANSWER_WITHIN_SECONDS = 2
_UNREAD = Problem(code="not_found", message="has not been read")
_UNKNOWN = Problem(code="workspace_changed", message="was listed too long ago; rerun the task")


async def serve_forever(link: Link) -> None:
    while True:
        # On a full disk there may be no listing yet, and the host's other work must go on.
        with suppress(PlanloopError, OSError):
            async with _serving(link), _host_lock(link.settings):
                await asyncio.Event().wait()
        await asyncio.sleep(5)


def has_host(settings: Settings) -> bool:
    """Whether listed files can be uploaded after this process has gone. A local stack always has a host."""
    try:
        with FileLock(_lock_file(settings), timeout=0):
            return not settings.nats_url
    except Timeout:
        return True
    except OSError:
        return False


@asynccontextmanager
async def standing_in(link: Link) -> AsyncIterator[None]:
    """Serves the files meanwhile, if there are any and this home has no host."""
    if link.settings.nats_url and Listing(link.settings.home).exists() and not has_host(link.settings):
        async with _serving(link):
            yield
    else:
        yield


def _lock_file(settings: Settings) -> Path:
    return settings.home / "listed-files.lock"


@asynccontextmanager
async def _host_lock(settings: Settings) -> AsyncIterator[None]:
    with FileLock(_lock_file(settings), timeout=0):
        yield


@asynccontextmanager
async def _serving(link: Link) -> AsyncIterator[None]:
    holder = _Holder(link)
    subject = holder_subject(await asyncio.to_thread(holder.listing.holder))
    subscription = await link.bus.client.subscribe(subject, queue="holders", cb=holder.receive)
    try:
        yield
    finally:
        holder.stop()
        with suppress(NatsError):
            await subscription.unsubscribe()


class _Holder:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.listing = Listing(link.settings.home)
        self._answering: set[asyncio.Task[None]] = set()
        self._uploading: dict[str, asyncio.Task[Uploads]] = {}
        """By stamp, until somebody has been told how it went."""

    async def receive(self, message: Msg) -> None:
        self._answering.add(task := asyncio.create_task(self._answer(message)))
        task.add_done_callback(self._answering.discard)

    def stop(self) -> None:
        for task in (*self._answering, *self._uploading.values()):
            task.cancel()

    async def _answer(self, message: Msg) -> None:
        with suppress(NatsError, TimeoutError, ValidationError):
            request = Stamps.model_validate_json(await self._link.bus.read(message))
            try:
                answer: Uploads | Problem = await self._respond(request)
            except PlanloopError as error:
                answer = error.problem
            await self._link.bus.reply(message, answer)

    async def _respond(self, request: Stamps) -> Uploads:
        if request.upload == "all":
            return await self._uploads(request.stamps)
        files = await asyncio.to_thread(self.listing.find, request.stamps)
        known = Uploads(digests={file.stamp: file.digest for file in files if file.digest})
        found = await self._uploads(list(known.digests)) if request.upload == "read" and known.digests else known
        unread = {stamp: _UNREAD for stamp in request.stamps if stamp not in known.digests}
        return Uploads(digests=found.digests, problems=found.problems | unread)

    async def _uploads(self, stamps: list[str]) -> Uploads:
        if new := [stamp for stamp in stamps if stamp not in self._uploading]:
            self._uploading |= dict.fromkeys(new, asyncio.create_task(self._upload(new)))
        done, _ = await asyncio.wait({self._uploading[stamp] for stamp in stamps}, timeout=_ANSWER_WITHIN_SECONDS)
        self._uploading = {stamp: task for stamp, task in self._uploading.items() if task not in done}
        results, asked = [task.result() for task in done], set(stamps)
        return Uploads(
            digests={stamp: digest for each in results for stamp, digest in each.digests.items() if stamp in asked},
            problems={stamp: problem for each in results for stamp, problem in each.problems.items() if stamp in asked},
        )

    async def _upload(self, stamps: list[str]) -> Uploads:
        problems = dict.fromkeys(stamps, _UNKNOWN)
        files = await asyncio.to_thread(self._hash, stamps, problems)
        by_digest = {file.digest or "": file for file in files}
        try:
            await self._link.blobs.upload(by_digest, lambda digest: by_digest[digest].unchanged())
        except (PlanloopError, OSError):
            if not (changed := {file.stamp: problem for file in files if (problem := _problem_with(file))}):
                raise
            return Uploads(problems=problems | changed)
        return Uploads(digests={file.stamp: file.digest for file in files}, problems=problems)

    def _hash(self, stamps: list[str], problems: dict[str, Problem]) -> list[ListedFile]:
        files = []
        for file in self.listing.find(stamps):
            try:
                files.append(file.hashed())
                del problems[file.stamp]
            except (PlanloopError, OSError):
                problems[file.stamp] = _problem_with(file) or Problem(code="bad_input", message="cannot be read")
        self.listing.keep_digests(files)
        return files


def _problem_with(file: ListedFile) -> Problem | None:
    try:
        file.unchanged().open("rb").close()
    except PlanloopError as error:
        return error.problem
    except OSError as error:
        return Problem(code="bad_input", message=f"cannot be read: {error.strerror}")
    return None
