"""The blobs that jobs on this process read and write, kept as files while they are in use and shortly after."""

import asyncio
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from planloop_contracts.files import digest_of
from planloop_contracts.limits import MIB
from planloop_runtime.blobs import Blobs
from planloop_runtime.seat import scratch_root

_KEEP_SECONDS = 60
_MOST_BYTES = 1024 * MIB
"""Past this, blobs that no job uses go early."""


class BlobCache:
    def __init__(self) -> None:
        self._folder = Path(scratch_root() or tempfile.gettempdir(), f"planloop-blobs-{uuid4().hex}")
        self._last_used: dict[str, float] = {}
        self._sizes: dict[str, int] = {}
        self._bytes = 0
        self._fetching: dict[str, asyncio.Event] = {}
        self._users: Counter[str] = Counter()

    @contextmanager
    def session(self, blobs: Blobs) -> Iterator["HeldBlobs"]:
        held = HeldBlobs(self, blobs)
        try:
            yield held
        finally:
            for digest in held.digests:
                self._users[digest] -= 1
                if not self._users[digest]:
                    del self._users[digest]
                if digest in self._last_used:
                    self._last_used[digest] = time.monotonic()

    async def prune_forever(self) -> None:
        try:
            while True:
                await asyncio.sleep(_KEEP_SECONDS / 2)
                self.drop_unused(_KEEP_SECONDS)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def drop_unused(self, seconds: float = 0) -> None:
        """Removes the blobs that no job has used for that long."""
        for digest, used in list(self._last_used.items()):
            if digest not in self._users and time.monotonic() - used >= seconds:
                self._drop(digest)

    def path(self, digest: str) -> Path:
        return self._folder / digest

    def hold(self, digests: Iterable[str]) -> None:
        self._users.update(digests)

    def has(self, digest: str) -> bool:
        return digest in self._last_used

    def put(self, digest: str, data: bytes) -> None:
        if not self.has(digest):
            self._make_room()
            try:
                self.path(digest).write_bytes(data)
            except OSError:
                self.path(digest).unlink(missing_ok=True)
                raise
            self._add(digest)

    async def fetch(self, digests: list[str], blobs: Blobs) -> None:
        """Jobs that want one blob at the same time share its download."""
        while absent := [digest for digest in digests if not self.has(digest)]:
            if others := {self._fetching[digest] for digest in absent if digest in self._fetching}:
                await others.pop().wait()
                continue
            self._make_room()
            self._fetching |= dict.fromkeys(absent, done := asyncio.Event())
            try:
                await blobs.save(absent, self.path)
            finally:
                for digest in absent:
                    del self._fetching[digest]
                    self._add(digest)
                done.set()

    async def copy_in(self, digest: str, unchanged: Callable[[], Path]) -> None:
        def copy() -> None:
            draft = self._folder / uuid4().hex
            try:
                shutil.copyfile(unchanged(), draft)
                unchanged()
                draft.replace(self.path(digest))
            finally:
                draft.unlink(missing_ok=True)

        if not self.has(digest):
            self._make_room()
            (copying := asyncio.create_task(asyncio.to_thread(copy))).add_done_callback(lambda _: self._add(digest))
            # The copy outlives a cancelled job, and must still be counted, or it would never be removed.
            await asyncio.shield(copying)

    def _add(self, digest: str) -> None:
        """If its file is there."""
        with suppress(FileNotFoundError):
            size = self.path(digest).stat().st_size
            self._bytes += size - self._sizes.get(digest, 0)
            self._sizes[digest], self._last_used[digest] = size, time.monotonic()

    def _make_room(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if self._bytes > _MOST_BYTES:
            for digest in sorted(self._last_used.keys() - self._users.keys(), key=self._last_used.__getitem__):
                if self._bytes > _MOST_BYTES:
                    self._drop(digest)

    def _drop(self, digest: str) -> None:
        del self._last_used[digest]
        self._bytes -= self._sizes.pop(digest)
        self.path(digest).unlink(missing_ok=True)


class HeldBlobs:
    """The blobs of one job, which stay in the cache until it ends."""

    def __init__(self, cache: BlobCache, blobs: Blobs) -> None:
        self._cache = cache
        self._blobs = blobs
        self.digests: set[str] = set()
        self._nearby: dict[str, Callable[[], Path]] = {}

    def find_nearby(self, digest: str, unchanged: Callable[[], Path]) -> None:
        """That content is in a file on this machine. `unchanged` gives its path, or raises if it has changed."""
        self._nearby[digest] = unchanged

    async def fetch(self, digests: Iterable[str]) -> dict[str, Path]:
        wanted = self._hold(digests)
        for digest in wanted & self._nearby.keys():
            await self._cache.copy_in(digest, self._nearby[digest])
        if absent := [digest for digest in wanted if not self._cache.has(digest)]:
            await self._cache.fetch(absent, self._blobs)
        return {digest: self._cache.path(digest) for digest in wanted}

    def keep(self, data: bytes) -> str:
        (digest,) = self._hold([digest_of(data)])
        self._cache.put(digest, data)
        return digest

    async def upload(self, digests: Iterable[str]) -> None:
        await self._blobs.upload(digests, self._cache.path)

    def _hold(self, digests: Iterable[str]) -> set[str]:
        wanted = set(digests)
        self._cache.hold(wanted - self.digests)
        self.digests |= wanted
        return wanted
