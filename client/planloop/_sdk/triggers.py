"""`client.triggers`: watching folders, and the runs of schedules and watches."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from posixpath import join, normpath
from typing import TypeVar

from pydantic import JsonValue

from planloop._sdk.cron import lacks_host, next_run
from planloop._sdk.folders import folder_at
from planloop._sdk.link import Link
from planloop._sdk.notify_targets import parse_targets, store_targets
from planloop._sdk.runs import find_runs, new_run, with_answer
from planloop_contracts import endpoints
from planloop_contracts import triggers as t
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Named, Nothing
from planloop_contracts.files import workspace_path
from planloop_contracts.fleet import Heartbeat
from planloop_contracts.goal import DEFAULT_AUTONOMY
from planloop_contracts.policy import SavedPlan
from planloop_contracts.run_dates import with_run_dates
from planloop_contracts.triggers import NotifyOn, Run, RunQuery, Schedule, TriggerStatus, Watch
from planloop_runtime.fleet import roll_call
from planloop_runtime.node_names import is_this_node
from planloop_workspace.editing.model import APPENDED_SUFFIXES

Kind = TypeVar("Kind", Schedule, Watch)
_ROLL_CALL_SECONDS = 0.5
_MOST_FAILED = 10_000


class Triggers:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def watch(
        self,
        plan: str,
        folder: str | Path,
        workspace: str | Path = ".",
        *,
        append: str | Path | None = None,
        sheet: str | None = None,
        move: str | Path | None = None,
        match: Sequence[str] = (),
        name: str | None = None,
        file_input: str | None = None,
        autonomy: int = DEFAULT_AUTONOMY,
        inputs: Mapping[str, JsonValue] | None = None,
        include: Sequence[str] = (),
        settle_seconds: float = t.SETTLE_SECONDS,
        notify: Sequence[str] = (),
        notify_on: NotifyOn = "all",
    ) -> Watch:
        """Runs the plan once on each file in `folder`, appends its rows to `append`, and moves the file to `move`.

        Those three lie in the workspace. A watch is named for its plan, unless given a name.
        """
        saved = await self._link.ask(endpoints.GET_PLAN, Named(name=plan))
        place = folder_at(workspace, self._link.settings, named_only=True, include=include)
        root = Path(place.path)
        watch = Watch(
            name=name or plan,
            plan=plan,
            folder=place.model_copy(update={"watched": _inside(root, folder)}),
            project=place.path,
            autonomy=autonomy,
            inputs=dict(inputs or {}),
            notify_on=notify_on,
            since=datetime.now(UTC),
            match=list(match),
            file_input=_file_input(saved, file_input),
            append=None if append is None else _inside(root, append),
            sheet=sheet,
            move=None if move is None else _inside(root, move),
            settle_seconds=settle_seconds,
            actor=self._link.actor,
        )
        _check(watch, root)
        return await put_trigger(self._link, watch, notify)

    async def all(self) -> list[TriggerStatus]:
        """Each schedule and watch, with its last result, its next time, and what needs a person."""
        overview, settings = await self._link.ask(t.GET_TRIGGERS, Nothing()), self._link.settings
        are_here = all(is_this_node(trigger.folder.node, settings) for trigger in overview.triggers)
        members = [] if are_here else await roll_call(self._link.bus, _ROLL_CALL_SECONDS)
        return list(await asyncio.gather(*(self._status(each, overview, members) for each in overview.triggers)))

    async def runs(self, name: str, limit: int = 20) -> list[Run]:
        """Newest first."""
        await self._require(name)
        found = await find_runs(self._link, RunQuery(trigger=name, limit=limit))
        return [await with_answer(self._link, run) for run in found]

    async def retry(self, name: str, run: str | None = None) -> list[Run]:
        """Tries all that failed again, or one run that failed or was skipped, given by its id or its file."""
        await self._require(name)
        failed = RunQuery(trigger=name, failed=True, limit=_MOST_FAILED)
        chosen = [await self._retriable(name, run)] if run else await find_runs(self._link, failed)
        again = [
            each.changed(state="saving", result="", ended_at=None, delivery_tries=0, is_announced=False)
            if each.is_ready
            else new_run(name, each.id, each.as_of, each.file)
            for each in reversed(chosen)
        ]
        await self._link.ask(t.NOTE_PROGRESS, t.Progress(trigger=name, runs=again))
        return again

    async def remove(self, name: str) -> None:
        """Removes a schedule or a watch, with its history. Its tasks stay."""
        await self._require(name)
        await self._link.ask(t.DELETE_TRIGGER, Named(name=name))
        store_targets(self._link.settings.home, name, [])

    async def _require(self, name: str) -> None:
        if name not in (await self._link.ask(t.GET_TRIGGERS, Nothing())).names:
            raise PlanloopError("not_found", f"there is no schedule or watch {name}")

    async def _status(self, trigger: Schedule | Watch, overview: t.Overview, members: list[Heartbeat]) -> TriggerStatus:
        due, problem = None, lacks_host(trigger, members, self._link.settings) or trigger.last_error
        try:
            due = next_run(trigger) if isinstance(trigger, Schedule) else None
        except PlanloopError as error:
            problem = error.message
        latest = await find_runs(self._link, RunQuery(trigger=trigger.name, limit=1))
        return TriggerStatus(
            trigger=trigger,
            problem=problem,
            next_run=due,
            last=await with_answer(self._link, latest[0]) if latest else None,
            under_way=[run for run in overview.open_runs if run.trigger == trigger.name and not run.has_ended],
            failed=await find_runs(self._link, RunQuery(trigger=trigger.name, failed=True, limit=_MOST_FAILED)),
        )

    async def _retriable(self, name: str, given: str) -> Run:
        triggers = (await self._link.ask(t.GET_TRIGGERS, Nothing())).triggers
        watched = next((each.folder.watched or "." for each in triggers if each.name == name), ".")
        found = await find_runs(self._link, RunQuery(trigger=name, id=given))
        path = (found[0].file.path if found[0].file else "") if found else normpath(join(watched, Path(given).name))
        if not (latest := await find_runs(self._link, RunQuery(trigger=name, path=path, limit=1))):
            raise PlanloopError("not_found", f"{name} has no run of {given}")
        if found and found[0].id != latest[0].id:
            raise PlanloopError(t.STALE_RUN, f"{given} has since been followed by the run {latest[0].id}")
        if latest[0].state not in ("failed", "skipped"):
            raise PlanloopError(t.STALE_RUN, f"{given} is {latest[0].state}, and neither failed nor skipped")
        return latest[0]


async def put_trigger(link: Link, trigger: Kind, notify: Sequence[str]) -> Kind:
    targets = parse_targets(notify, link.settings.home)
    trigger = trigger.model_copy(update={"notify": [target.label for target in targets]})
    await link.ask(t.PUT_TRIGGER, t.PutTrigger(trigger=trigger))
    store_targets(link.settings.home, trigger.name, targets)
    return trigger


def _inside(root: Path, path: str | Path) -> str:
    if not (resolved := (root / Path(path).expanduser()).resolve()).is_relative_to(root):
        remedy = f"name a workspace that holds both, such as --workspace {os.path.commonpath([root, resolved])}"
        raise PlanloopError("bad_path", f"{path} is outside the workspace {root}; {remedy}")
    if resolved == root:
        return "."
    relative = workspace_path(resolved.relative_to(root).as_posix())
    if any(part.startswith(".") for part in relative.split("/")):
        raise PlanloopError("bad_path", f"{path} is hidden, and a watch passes over hidden files and folders")
    return relative


def _file_input(saved: SavedPlan, wanted: str | None) -> str:
    names = saved.plan.input_names()
    if (chosen := wanted or (names[0] if len(names) == 1 else "file")) in names:
        return chosen
    if names:
        remedy = f"say with --file-input which of these gets it: {', '.join(names)}"
    else:
        remedy = f"save it with one, as in: planloop plans save {saved.name} TASK --input file=PATH"
    raise PlanloopError("bad_input", f"the plan {saved.name} has no input {chosen} for the file's path; {remedy}")


def _check(watch: Watch, root: Path) -> None:
    append, move = (with_run_dates(path or "", watch.since) for path in (watch.append, watch.move))
    faults = {
        f"{watch.folder.watched} is not a folder in {root}": not (root / (watch.folder.watched or "")).is_dir(),
        f"append: the file's name must end in {', '.join(APPENDED_SUFFIXES)}": bool(append)
        and not append.lower().endswith(APPENDED_SUFFIXES),
        "sheet: it names a sheet of the workbook to append to": bool(watch.sheet)
        and not append.lower().endswith((".xlsx", ".xlsm")),
        "move: it must be another folder than the one that is watched": move == watch.folder.watched,
        f"move: {move} is a file, and not a folder": bool(move) and (root / move).is_file(),
        "match: a glob is for a file's name, such as *.pdf": any("/" in glob for glob in watch.match),
        "autonomy: at 0 nothing is written, so nothing could be appended or moved": bool(append or move)
        and not watch.autonomy,
    }
    for fault in (fault for fault, holds in faults.items() if holds):
        raise PlanloopError("bad_input", fault)
