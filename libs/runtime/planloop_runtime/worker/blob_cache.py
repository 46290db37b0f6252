"""The blobs that jobs on this process read and write, kept as files while they are in use and shortly after."""

import asyncio
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from planloop_contracts.files import digest_of
from planloop_runtime.blobs import Blobs
from planloop_runtime.seat import scratch_root

_KEEP_SECONDS = 60


class BlobCache:
    def __init__(self) -> None:
        self._folder = Path(scratch_root() or tempfile.gettempdir(), f"planloop-blobs-{uuid4().hex}")
        self._last_used: dict[str, float] = {}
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
                del self._last_used[digest]
                self.path(digest).unlink(missing_ok=True)

    def path(self, digest: str) -> Path:
        return self._folder / digest

    def hold(self, digests: Iterable[str]) -> None:
        self._users.update(digests)

    def has(self, digest: str) -> bool:
        return digest in self._last_used

    def put(self, digest: str, data: bytes) -> None:
        if not self.has(digest):
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            try:
                self.path(digest).write_bytes(data)
            except OSError:
                self.path(digest).unlink(missing_ok=True)
                raise
            self._last_used[digest] = time.monotonic()


class HeldBlobs:
    """The blobs of one job, which stay in the cache until it ends."""

    def __init__(self, cache: BlobCache, blobs: Blobs) -> None:
        self._cache = cache
        self._blobs = blobs
        self.digests: set[str] = set()

    async def fetch(self, digests: Iterable[str]) -> dict[str, Path]:
        wanted = self._hold(digests)
        async for digest, data in self._blobs.download(d for d in wanted if not self._cache.has(d)):
            self._cache.put(digest, data)
        return {digest: self._cache.path(digest) for digest in wanted}

    def keep(self, data: bytes) -> str:
        (digest,) = self._hold([digest_of(data)])
        self._cache.put(digest, data)
        return digest

    async def upload(self, digests: Iterable[str]) -> None:
        await self._blobs.upload(digests, lambda digest: self._cache.path(digest).read_bytes())

    def _hold(self, digests: Iterable[str]) -> set[str]:
        wanted = set(digests)
        self._cache.hold(wanted - self.digests)
        self.digests |= wanted
        return wanted
