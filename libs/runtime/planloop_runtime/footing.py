"""Which files a plan rests on. Reflection notes that, and whoever recalls the plan or its result checks it again."""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from pydantic import JsonValue

from planloop_contracts.endpoints import TaskQuery
from planloop_contracts.events import GET_FACTS, TaskCreated
from planloop_contracts.files import FileEntry, Manifest, digest_of, matching
from planloop_contracts.memory import Footing
from planloop_contracts.plan import Plan, Step
from planloop_contracts.tools import ToolSpec
from planloop_contracts.values import names_file
from planloop_runtime.blobs import Blobs
from planloop_runtime.bus.connection import Bus
from planloop_workspace.tables.formats import format_of, is_table

_HEAD_BYTES = 32_768
_SIZE_CLASSES = (2000, 3000, 6000, 12_000)
"""A plan may hand a short file to the model whole, and must query or search a longer one."""
_SAMPLED_MEMBERS = 3


def fingerprint(value: object) -> str:
    return digest_of(json.dumps(value, sort_keys=True).encode())[:16]


def texts_in(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)


async def footing_of(
    bus: Bus, plan: Plan, goal: str, snapshot: Manifest, created: Mapping[str, str], tools: Mapping[str, ToolSpec]
) -> Footing:
    files = {path: entry for path, entry in snapshot.items() if path not in created}
    readers = [step for step in plan.all_steps if _may_read(step, tools)]
    by_step = [_files_named_by(step, files, goal) for step in readers]
    groups = list(dict.fromkeys(group for named in by_step for group in named))
    read = list(dict.fromkeys(path for group in groups for path in group))
    chosen = [path for path in read if not is_named(path, goal, files)]
    rivals: list[str] | None = None
    if chosen:
        sorts = {is_data(path) for path in chosen}
        rivals = sorted(
            path for path in files.keys() - read if is_data(path) in sorts and not is_named(path, goal, files)
        )
    elif not read:
        rivals = sorted({PurePosixPath(path).suffix for path in files})
    runs_code = any(step.tool not in tools or "code" in step.args for step in readers)
    footing = Footing(
        files=read,
        shapes=[await _shape_of(bus, {path: files[path] for path in group}) for group in groups],
        rivals=fingerprint(rivals) if rivals else None,
        created=dict(created),
        tools=sorted(tools),
        open_ended=bool(chosen) or runs_code or not all(by_step),
    )
    return footing.model_copy(update={"contents": contents_of(footing, snapshot)})


def contents_of(footing: Footing, snapshot: Manifest) -> str:
    paths = snapshot.keys() - footing.created if footing.open_ended else footing.files
    return fingerprint({path: snapshot[path].digest for path in paths if path in snapshot})


async def creation_of(bus: Bus, task_id: str) -> TaskCreated:
    (fact,) = (await bus.request(GET_FACTS, TaskQuery(task_id=task_id, at=1))).facts
    assert isinstance(fact.data, TaskCreated)
    return fact.data


async def head_of(bus: Bus, file: FileEntry) -> bytes:
    if not file.size or file.listed:
        return b""
    return (await Blobs(bus).head(file.digest))[:_HEAD_BYTES].removeprefix(b"\xef\xbb\xbf").strip()


def _may_read(step: Step, tools: Mapping[str, ToolSpec]) -> bool:
    spec = tools.get(step.tool or "")
    return step.tool != "write_file" and (spec is None or spec.uses_files or step.for_each is not None)


def _files_named_by(step: Step, files: Collection[str], goal: str) -> list[tuple[str, ...]]:
    """One group for each file or glob."""
    groups: list[tuple[str, ...]] = []
    for text in texts_in([step.args, step.objective, step.for_each]):
        if text in files:
            groups.append((text,))
        elif "*" in text and not re.search(r"\s", text):
            groups.append(tuple(matching(text, files)))
        else:
            groups += [(path,) for path in sorted(files) if names_file(text.replace(goal, ""), path)]
    return [group for group in groups if group]


def is_named(path: str, goal: str, files: Collection[str]) -> bool:
    name = PurePosixPath(path).name
    if names_file(goal, path):
        return True
    return names_file(goal, name) and sum(other.rpartition("/")[2] == name for other in files) == 1


def is_data(path: str) -> bool:
    return is_table(path) and not path.lower().endswith(".txt")


async def _shape_of(bus: Bus, group: Mapping[str, FileEntry]) -> str:
    shapes = set()
    for path in [*group][:_SAMPLED_MEMBERS] + [*group][_SAMPLED_MEMBERS:][-_SAMPLED_MEMBERS:]:
        header: list[bytes] = []
        if is_data(path) and (form := format_of(path)) in ("delimited", "json"):
            head = await head_of(bus, group[path])
            # With its header unknown, a listed table has the shape only of itself.
            head = f'"{group[path].digest}":'.encode() if group[path].listed else head
            header = sorted(set(re.findall(rb'"([^"\n]*)"\s*:', head))) if form == "json" else head.splitlines()[:1]
        size = bisect_left(_SIZE_CLASSES, group[path].size)
        shapes.add(f"{PurePosixPath(path).suffix.lower()} {size} {header}")
    return fingerprint(sorted(shapes))
