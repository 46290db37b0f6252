"""Appends the rows of a watch's runs to its sheet, and moves their files.

That is a task of its own, so it can be made anew when the sheet has changed without the plan running again. Whether
its rows reached the sheet is read from the write-back's journal, and it is made anew only if they did not.
"""

import asyncio
import json
import os
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from posixpath import basename, join, normpath, splitext
from typing import Literal

from pydantic import JsonValue

from planloop._host.arrivals import digest_of_file, why_in_use
from planloop._host.runs import Runs, ended, why_not_done
from planloop._sdk import folders, pulling
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.commands import Submit
from planloop_contracts.content import as_text
from planloop_contracts.events import StepReported
from planloop_contracts.files import FileChange, literal_glob
from planloop_contracts.goal import DEFAULT_AUTONOMY, Goal
from planloop_contracts.plan import Plan, Step
from planloop_contracts.policy import Grant
from planloop_contracts.references import escape
from planloop_contracts.run_dates import with_run_dates
from planloop_contracts.task import Task
from planloop_contracts.triggers import FileVersion, Run, Watch
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.write_back.names import folded

_MOST_RUNS = 50
_MOST_TRIES = 5
_WAIT_SECONDS = 30
_UNATTENDED = 4
_APPEND = "append"


class Delivery:
    def __init__(self, watch: Watch, runs: Runs) -> None:
        self._watch, self._runs, self._link = watch, runs, runs.link
        self._root = Path(watch.folder.path)

    async def attend(self) -> str | None:
        """Delivers the runs that are ready. Returns why not, if the sheet is in use."""
        until = time.monotonic() + _WAIT_SECONDS
        while (group := self._next_group()) and time.monotonic() < until:
            if (sheet := self._sheet_of(group[0])) and (hold := why_in_use(self._root / sheet)):
                return f"its rows wait, since {hold}"
            # An error in following leaves the runs as they are, since their rows may be in the sheet.
            if task_id := group[0].delivery:
                if not await self._follow(group, task_id, until):
                    break
                continue
            try:
                await self._submit(group, sheet)
            except Exception as error:
                reason, ids = self._runs.reason_for(error), {run.id for run in group}
                is_passing = isinstance(error, PlanloopError) and error.code == "workspace_changed"
                group = [run for run in self._runs.that_are("saving") if run.id in ids]
                await (self._again if is_passing else self._fail)(group, reason)
        return None

    def _next_group(self) -> list[Run]:
        if not (ready := self._runs.that_are("saving")):
            return []
        if begun := [run for run in ready if run.delivery]:
            return [run for run in begun if run.delivery == begun[0].delivery]
        if (first := ready[0]).delivers_alone:
            return [first]
        alike = (run for run in ready if not run.delivers_alone and self._sheet_of(run) == self._sheet_of(first))
        return list(alike)[:_MOST_RUNS]

    def _sheet_of(self, run: Run) -> str | None:
        return self._watch.append and with_run_dates(self._watch.append, run.as_of)

    async def _submit(self, group: list[Run], sheet: str | None) -> None:
        task_id, ready, tables, moves = f"{group[0].id}-s{group[0].revision}", [], list[JsonValue](), dict[str, str]()
        for run in group:
            assert run.file
            try:
                table = await self._table_of(run) if sheet else None
            except PlanloopError as error:
                await self._runs.fail(run.model_copy(update={"is_ready": False}), self._runs.reason_for(error))
                continue
            fate = await asyncio.to_thread(_fate_of, self._root, run.file)
            if fate == "grown":
                result = "It grew after it was read, and is read again."
                await self._runs.note(ended(run, "skipped", result, is_ready=False, is_announced=True))
                continue
            if fate == "same" and self._watch.move:
                moves[run.file.path] = self._free_name(run, run.file.path, list(moves.values()))
            tables += [table.model_dump(mode="json")] if table else []
            rows = (len(table.rows) if table else 0) if sheet else None
            ready.append(run.model_copy(update={"rows": rows, "moved_to": moves.get(run.file.path)}))
        if not (tables or moves):
            await self._runs.note(*map(self._done, ready))
            return
        await self._runs.note(*(run.changed(delivery=task_id) for run in ready))
        request = await self._request(task_id, sheet if tables else None, tables, moves)
        is_private = any(run.is_private for run in ready)
        await self._link.ask(endpoints.SUBMIT, request.model_copy(update={"stays_local": is_private}))

    async def _request(self, task_id: str, sheet: str | None, tables: JsonValue, moves: dict[str, str]) -> Submit:
        watch, sheets = self._watch, [sheet] if sheet else []
        steps = [
            Step(id=f"move-{number}", tool="move_file", args={"path": escape(path), "to": escape(to)})
            for number, (path, to) in enumerate(moves.items(), 1)
        ]
        if sheet:
            args: dict[str, JsonValue] = {"path": escape(sheet), "table": "{{inputs.tables}}"}
            args |= {"sheet": escape(watch.sheet)} if watch.sheet else {}
            steps.append(Step(id=_APPEND, tool="append_rows", args=args))
        parts = [f"add the rows to {sheet}"] * bool(sheet) + [f"move {len(moves)} of its files"] * bool(moves)
        goal = Goal(
            id=task_id,
            goal=f"For the watch {watch.name}, {' and '.join(parts)}",
            plan=Plan(steps=steps),
            inputs={"tables": tables},
            autonomy=_UNATTENDED if watch.autonomy == _UNATTENDED else DEFAULT_AUTONOMY,
            project=watch.project,
        )
        return Submit(
            goal=goal,
            snapshot=await folders.upload_files(self._link, watch.folder, [*sheets, *moves]),
            folder=watch.folder,
            schedule=watch.name,
            submitter=self._link.actor,
            grant=Grant(paths=list(map(literal_glob, [*sheets, *moves, *moves.values()])), actor=watch.actor),
        )

    async def _follow(self, group: list[Run], task_id: str, until: float) -> bool:
        """Tells whether that delivery is over."""
        if (task := await self._runs.await_task(task_id, until)) is None:
            await self._again(group, "the task that was to save it is gone")
            return True
        if not task.status.ended:
            await self._runs.note_waiting(group, task)
            return False
        group = await self._runs.with_privacy(group, task)
        if task.outcome == "done":
            return await self._write(group, task)
        await self._fail(group, why_not_done(task), is_told=True)
        return True

    async def _write(self, group: list[Run], task: Task) -> bool:
        link, moved = self._link, {path for run in group if run.file for path in (run.file.path, run.moved_to)}
        sheet = next((change.path for change in task.files if change.path not in moved), None)

        async def has_rows() -> bool:
            return sheet is not None and await pulling.has_written(link, task, sheet)

        if sheet and why_in_use(self._root / sheet):
            return False
        faults: dict[str, str] = {}
        if not task.pulled:
            if not task.partial:
                faults = {c.path: f"{c.path} changed meanwhile" for c in task.files if not _is_as_seen(self._root, c)}
            # A person may have edited the sheet since it got the rows, and must not find a second copy beside it.
            if (is_written := await has_rows()) or not faults:
                rest = task.model_copy(update={"files": [c for c in task.files if c.path != sheet]})
                outcomes = await pulling.pull(link, rest if is_written else task, None)
                faults = {each.path: each.message or "" for each in outcomes if each.fell_short}
        if faults and not await has_rows():
            if (task := await link.task(task.id)).partial:
                await pulling.undo(link, task)
            await pulling.delete(link, task.id, force=True)
            await self._again(group, next(iter(faults.values())))
        else:
            await self._runs.note(*(self._done(run, faults, task.warnings) for run in group))
        return True

    def _done(self, run: Run, faults: dict[str, str] | None = None, warnings: list[str] | None = None) -> Run:
        assert run.file
        own = [fault for path, fault in (faults or {}).items() if path in (run.file.path, run.moved_to)]
        moved_to = None if own else run.moved_to
        said = [f"Added {run.rows} row{'s' * (run.rows != 1)} to {self._sheet_of(run)}."] * (run.rows is not None)
        if self._watch.move:
            said.append(f"Moved to {moved_to}." if moved_to else "Not moved, since it or its place changed meanwhile.")
        return ended(run, "done", " ".join(said), moved_to=moved_to, warnings=[*own, *(warnings or ())])

    async def _again(self, group: list[Run], reason: str) -> None:
        if (tries := group[0].delivery_tries + 1) >= _MOST_TRIES:
            await self._fail(group, reason)
        else:
            await self._runs.note(*(_undelivered(run).changed(delivery_tries=tries) for run in group))

    async def _fail(self, group: list[Run], reason: str, is_told: bool = False) -> None:
        """Several runs are first tried one by one, so that the fault of one fails no other.

        `is_told` says that the ledger has notified of the failure, as it does of a task's.
        """
        if len(group) != 1:
            await self._runs.note(*(_undelivered(run).changed(delivers_alone=True) for run in group))
        elif is_told:
            await self._runs.note(ended(_undelivered(group[0]), "failed", reason))
        else:
            await self._runs.fail(_undelivered(group[0]), reason)

    async def _table_of(self, run: Run) -> TypedTable | None:
        """The rows that the run's plan answers with, if there are any."""
        from planloop_workspace.editing.values import table_in

        task, events = await self._link.task(run.id), [fact.data for fact in await self._link.facts(run.id)]
        last = task.plan.all_steps[-1].id if task.plan else None
        result = [each.output.result for each in events if isinstance(each, StepReported) and each.step_id == last][-1]
        if result.nothing:
            return None
        if result.table:
            table = TypedTable.model_validate_json(await self._link.blobs.load(result.table))
            return table if table.rows else None
        text = as_text(await self._link.blobs.load(result))
        with suppress(ValueError, RecursionError):
            if json.loads(text) == []:
                return None
        with suppress(PlanloopError):
            # Any prose would pass for a table of one column, or for a header.
            table = await asyncio.to_thread(table_in, text)
            if table.rows and (len(table.columns) > 1 or text.lstrip().startswith(("[", "{"))):
                return table
        raise PlanloopError("bad_table", "the plan's last step gives no rows to append: it must give a table or JSON")

    def _free_name(self, run: Run, path: str, taken: list[str]) -> str:
        folder, (stem, suffix) = with_run_dates(self._watch.move or "", run.as_of), splitext(basename(path))
        names = (normpath(join(folder, f"{stem}{f' ({number})' * (number > 1)}{suffix}")) for number in count(1))
        return next(n for n in names if not os.path.lexists(self._root / n) and folded(n) not in map(folded, taken))


def _undelivered(run: Run) -> Run:
    return run.model_copy(update={"delivery": None, "moved_to": None, "rows": None, "waits": None})


def _fate_of(root: Path, file: FileVersion) -> Literal["same", "grown", "other"]:
    """One that has grown was not whole when it was read. One that is gone or replaced was."""
    with suppress(OSError):
        if digest_of_file(root / file.path, file.size) == file.digest:
            return "same" if (root / file.path).stat().st_size == file.size else "grown"
    return "other"


def _is_as_seen(root: Path, change: FileChange) -> bool:
    if not os.path.lexists(root / change.path) or not change.before:
        return not (os.path.lexists(root / change.path) or change.before)
    status = os.lstat(root / change.path)
    return (status.st_size, status.st_mtime_ns) == (change.before.size, change.before.modified_ns)
