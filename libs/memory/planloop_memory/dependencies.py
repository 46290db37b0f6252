"""Which files a plan depends on. Reflection notes that, and whoever recalls the plan or its result checks it again."""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from planloop_contracts.files import FileEntry, Manifest, digest_of, matching
from planloop_contracts.guidance import is_guidance
from planloop_contracts.memory import Dependencies
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import texts_in
from planloop_contracts.team_tools import runs_as_child
from planloop_contracts.tools import ToolSpec
from planloop_runtime.blobs import Blobs
from planloop_runtime.bus.connection import Bus
from planloop_workspace.tables.formats import format_of, is_table

_HEAD_BYTES = 32_768
_SIZE_CLASSES = (2000, 3000, 6000, 12_000)
"""A plan may hand a short file to the model whole, and must query or search a longer one."""
_SAMPLED_MEMBERS = 3


def fingerprint(value: object) -> str:
    return digest_of(json.dumps(value, sort_keys=True).encode())[:16]


async def dependencies_of(
    bus: Bus, plan: Plan, goal: str, snapshot: Manifest, created: Mapping[str, str], tools: Mapping[str, ToolSpec]
) -> Dependencies:
    """`created` are the files that the plan makes, with their digests."""
    files = {path: entry for path, entry in snapshot.items() if path not in created and not is_guidance(path)}
    steps = [step for step in plan.all_steps if _uses_files(step, tools)]
    by_step = {step.id: _files_named_by(step, files) for step in steps}
    groups = list(dict.fromkeys(group for named in by_step.values() for group in named))
    used = list(dict.fromkeys(path for group in groups for path in group))
    reads_any = any(_may_read_any(step, tools.get(step.tool or ""), bool(by_step[step.id])) for step in steps)
    found = Dependencies(
        files=used,
        shapes=[await _shape_of(bus, {path: files[path] for path in group}) for group in groups],
        rivals=fingerprint(sorted(files.keys() - used)),
        created=dict(created),
        tools=sorted(tools),
        open_ended=reads_any or not all(PurePosixPath(path).name in goal for path in used),
    )
    return found.model_copy(update={"contents": contents_of(found, snapshot)})


def contents_of(dependencies: Dependencies, snapshot: Manifest) -> str:
    """A digest of the files that a result depends on, as the snapshot has them."""
    paths = snapshot.keys() - dependencies.created if dependencies.open_ended else dependencies.files
    return fingerprint({path: snapshot[path].digest for path in paths if path in snapshot})


def _uses_files(step: Step, tools: Mapping[str, ToolSpec]) -> bool:
    spec = tools.get(step.tool or "")
    return spec is None or runs_as_child(step) or spec.uses_files or step.for_each is not None


def _may_read_any(step: Step, spec: ToolSpec | None, names_files: bool) -> bool:
    """A child task and code may, and so may a step that names no file and does more than write one."""
    if spec is None or runs_as_child(step) or "code" in step.args:
        return True
    return not (names_files or (spec.guide.writes and not spec.guide.reads))


def _files_named_by(step: Step, files: Collection[str]) -> list[tuple[str, ...]]:
    """One group for each file, folder or glob."""
    groups: list[tuple[str, ...]] = []
    for text in texts_in([step.args, step.objective, step.for_each]):
        if text in files:
            groups.append((text,))
        elif inside := [path for path in sorted(files) if path.startswith(f"{text.rstrip('/')}/")]:
            groups.append(tuple(inside))
        elif "*" in text and len(text.split()) == 1:
            groups.append(tuple(matching(text, files)))
        else:
            groups += [(path,) for path in sorted(files) if path in text]
    return [group for group in groups if group]


async def _shape_of(bus: Bus, group: Mapping[str, FileEntry]) -> str:
    shapes = set()
    for path in [*group][:_SAMPLED_MEMBERS] + [*group][_SAMPLED_MEMBERS:][-_SAMPLED_MEMBERS:]:
        size = bisect_left(_SIZE_CLASSES, group[path].size)
        shapes.add(f"{PurePosixPath(path).suffix.lower()} {size} {await _header_of(bus, path, group[path])}")
    return fingerprint(sorted(shapes))


async def _header_of(bus: Bus, path: str, file: FileEntry) -> list[bytes]:
    """The names of a table's columns, if its first bytes show them. A listed table has only its own shape."""
    if not file.size or not is_table(path) or path.lower().endswith(".txt"):
        return []
    if file.listed or (form := format_of(path)) not in ("delimited", "json"):
        return [file.digest.encode()] if file.listed else []
    head = (await Blobs(bus).head(file.digest))[:_HEAD_BYTES].removeprefix(b"\xef\xbb\xbf").strip()
    return sorted(set(re.findall(rb'"([^"\n]*)"\s*:', head))) if form == "json" else head.splitlines()[:1]
