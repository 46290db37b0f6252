"""Gives each version of each file in a watched folder one run."""

import asyncio
import glob
import os
import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from posixpath import basename, dirname, join, normpath

from planloop._host.arrivals import Arrivals, digest_of_file, stamp_of
from planloop._host.delivery import Delivery
from planloop._host.runs import Runs, ended
from planloop._sdk import folders
from planloop._sdk.runs import find_runs, new_run
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Named
from planloop_contracts.guidance import RULES_FILE
from planloop_contracts.references import parse
from planloop_contracts.triggers import FileVersion, Run, RunQuery, Watch

_ROUND_SECONDS = 10
"""The rows of the files that are done in this time go into the sheet together."""
_MOST_WAITING = 10
"""Of the runs that wait for a person, while later files go on."""
_EARLIER_RUNS = 1000
"""Of one name, among which a file that comes again is looked for."""


class Watcher:
    """It remembers only what saves looking again. What was done is in the ledger."""

    def __init__(self, watch: Watch) -> None:
        self._watch, self._root, self._watched = watch, Path(watch.folder.path), watch.folder.watched or "."
        own = [RULES_FILE]
        if watch.append and (dirname(watch.append) or ".") == self._watched:
            own += ["".join(glob.escape(p) if isinstance(p, str) else "*" for p in parse(basename(watch.append)))]
        self._arrivals = Arrivals(self._root / self._watched, watch.match, own, watch.settle_seconds)
        self._names: set[str] | None = None

    async def attend(self, runs: Runs) -> None:
        until = time.monotonic() + _ROUND_SECONDS
        folders.root_of(self._watch.folder, runs.link.settings)
        for run in runs.that_are("running"):
            await runs.follow(run)
        arrived = list((await asyncio.to_thread(self._arrivals.whole_files)).items())
        await self._dismiss_failures(runs)
        while time.monotonic() < until:
            # One at a time, since each run's plan may change the same files.
            if working := [run for run in runs.that_are("running") if not run.waits]:
                await runs.follow(working[0], until)
            elif not (arrived or runs.that_are("queued")) or await self._is_held_up(runs):
                break
            elif queued := runs.that_are("queued"):
                await runs.start(queued[0], partial(self._submit, runs))
            else:
                await self._take(runs, *arrived.pop(0))
        hold = await Delivery(self._watch, runs).attend()
        await runs.report(_storable(hold or next(iter(self._arrivals.held.values()), "")), "blocked")

    async def _is_held_up(self, runs: Runs) -> bool:
        """A plan with no standing approval would ask about every file, so it asks about one at a time."""
        if not (waiting := len(runs.that_are("running"))):
            return False
        saved = await runs.link.ask(endpoints.GET_PLAN, Named(name=self._watch.plan))
        return waiting >= _MOST_WAITING or (saved.grant is None and self._watch.autonomy < 3)

    async def _take(self, runs: Runs, name: str, stamp: str) -> None:
        """Notes a run for the file, unless this version of it has had one."""
        watch, path = self._watch, _storable(self._path_of(name))
        latest = next(iter(await find_runs(runs.link, RunQuery(trigger=watch.name, path=path, limit=1))), None)
        if latest and not latest.has_ended:
            return
        known = latest.file if latest and not (latest.is_dismissed or _has_moved(latest)) else None
        if not (known and known.stamp == stamp):
            if (file := await asyncio.to_thread(self._version_of, name, path)) is None or file.stamp != stamp:
                return
            if latest and known and _has_content_of(latest, file):
                # It was only touched. A later rename is told by its new stamp.
                await runs.note(latest.changed(file=file))
            else:
                key = f"{watch.since} {path} {stamp} {latest and latest.id}"
                await self._note_new(runs, new_run(watch.name, key, datetime.now().astimezone(), file), file)
        self._arrivals.mark(name, is_dealt_with=True)

    async def _note_new(self, runs: Runs, run: Run, file: FileVersion) -> None:
        """Queues the run, unless the file was done before or is the watch's own work."""
        for other in await find_runs(runs.link, RunQuery(trigger=run.trigger, path=file.path, limit=_EARLIER_RUNS)):
            if _has_moved(other) and _has_content_of(other, file):
                await runs.note(ended(run, "skipped", f"It was done before, and moved to {other.moved_to}."))
                return
        for writer in await find_runs(runs.link, RunQuery(trigger=run.trigger, output=file.path, limit=1)):
            if file.digest != writer.outputs[file.path]:
                await runs.note(ended(run, "skipped", f"It has the name of a file that the run {writer.id} wrote."))
            return
        stamped = await find_runs(runs.link, RunQuery(trigger=run.trigger, stamp=file.stamp))
        renamed = [other for other in stamped if _has_content_of(other, file)]
        for other in renamed:
            if other.file and other.state in ("running", "saving", "done"):
                await runs.note(ended(run, "skipped", f"It was done as {other.file.path}.", is_announced=True))
                return
        # A retry under the old name would append the same rows again.
        await runs.note(run, *(other.changed(is_dismissed=True) for other in renamed if other.state == "failed"))

    async def _submit(self, runs: Runs, run: Run) -> None:
        assert run.file
        path, now = run.file.path, None
        files = await folders.upload_files(runs.link, self._watch.folder, [path])
        if not files:
            raise PlanloopError("file_not_found", f"{path} is gone, or has a name that is not valid text")
        with suppress(OSError):
            now = stamp_of(os.lstat(self._root / path))
        if now != run.file.stamp:
            unread = run.file.model_copy(update={"digest": None})
            await runs.note(ended(run, "skipped", "It changed before it was read.", file=unread, is_announced=True))
            self._arrivals.mark(basename(path), is_dealt_with=False)
            return
        if run.file.digest is None:
            file = await asyncio.to_thread(self._version_of, basename(path), path)
            await runs.note(run := run.changed(file=file or run.file))
        await runs.submit(run, f"Run {self._watch.plan} on {path}", {self._watch.file_input: path}, files)

    async def _dismiss_failures(self, runs: Runs) -> None:
        """A file that failed and was then taken away no longer needs a person."""
        names = set(self._arrivals.names)
        if self._names is None or self._names - names:
            paths = {_storable(self._path_of(name)) for name in names}
            failed = await find_runs(runs.link, RunQuery(trigger=self._watch.name, failed=True, limit=100_000))
            if gone := [run for run in failed if run.file and run.file.path not in paths and not run.is_ready]:
                await runs.note(*(run.changed(is_dismissed=True) for run in gone))
        self._names = names

    def _version_of(self, name: str, path: str) -> FileVersion | None:
        """One that cannot be read has no digest, and its run says why."""
        place, digest = self._root / self._watched / name, None
        with suppress(FileNotFoundError):
            status = os.lstat(place)
            with suppress(OSError):
                digest = digest_of_file(place, status.st_size)
            return FileVersion(path=path, stamp=stamp_of(status), size=status.st_size, digest=digest)
        return None

    def _path_of(self, name: str) -> str:
        return normpath(join(self._watched, name))


def _has_moved(run: Run) -> bool:
    return run.state == "done" and run.moved_to is not None


def _has_content_of(run: Run, file: FileVersion) -> bool:
    return bool(run.file and file.digest and run.file.digest == file.digest)


def _storable(text: str) -> str:
    """A file's name can hold bytes that are no characters."""
    return text.encode(errors="backslashreplace").decode()
