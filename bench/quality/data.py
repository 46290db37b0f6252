"""The items: those of an evaluation folder, split into work and sealed, and the generated jobs."""

import hashlib
import json
import runpy
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from bench.quality import jobs
from bench.quality.jobs.job import UNANSWERABLE, Job
from planloop_contracts.base import PlanloopError


def digest(value: object, length: int = 8) -> str:
    return hashlib.sha256(json.dumps(value, default=bytes.hex).encode()).hexdigest()[:length]


class Evaluation:
    """A folder with `data/SET.jsonl` files, and the `grade.py` that lays their items out and grades them."""

    def __init__(self, folder: Path) -> None:
        self.data, self.script = folder / "data", folder / "grade.py"
        if not (self.data.is_dir() and self.script.is_file()):
            raise PlanloopError("bad_input", f"{folder} must hold grade.py and a folder named data")
        self.grade = SimpleNamespace(**runpy.run_path(str(self.script)))
        self.sets = sorted(path.stem for path in self.data.glob("*.jsonl"))

    def items(self, name: str, sealed: bool) -> list["Item"]:
        """The middle third of a set if `sealed`, or else the rest. The other lines are not parsed."""
        lines = [line for line in (self.data / f"{name}.jsonl").read_bytes().splitlines() if line.strip()]
        start, end = len(lines) // 3, 2 * len(lines) // 3
        chosen = lines[start:end] if sealed else lines[:start] + lines[end:]
        return [Item(name, json.loads(line), self) for line in chosen]


@dataclass(frozen=True)
class Item:
    """A solver is shown only the goal, the workspace and the tools."""

    set: str
    row: Mapping[str, Any]
    source: Evaluation | Job
    reworded: str | None = None
    """What the solver is asked in place of the goal. The item is still the same one, for grading and comparing."""
    project: str | None = None
    """Shared with the items that it may learn from. With none, it has a project of its own."""

    @property
    def id(self) -> str:
        return self.row["id"]

    @property
    def goal(self) -> str:
        return self.reworded or self.row["goal"]

    @property
    def tools(self) -> list[dict[str, Any]]:
        return self.row.get("tools", [])

    @property
    def check(self) -> Mapping[str, Any]:
        return self.row.get("check", {})

    @property
    def is_unanswerable(self) -> bool:
        return isinstance(self.source, Job) and self.source.kind == UNANSWERABLE

    @property
    def cluster(self) -> str:
        """Items on the same folder tend to fail together."""
        return self.row.get("folder", self.key)

    @cached_property
    def key(self) -> str:
        """Changes with the goal and the files, so that a stored answer does not count for an item that has changed."""
        return f"{self.id}@{digest([self.row['goal'], dict(self.row.get('files', {}))])}"

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """A temporary folder with the item's files."""
        with tempfile.TemporaryDirectory(prefix="planloop-quality-") as name:
            if isinstance(self.source, Job):
                self.source.fill(Path(name))
            else:
                self.source.grade.lay_out(self.row, self.source.data, name)
            yield Path(name)


def select(
    evaluation: Evaluation | None,
    patterns: Sequence[str] = ("*",),
    *,
    sealed: bool = False,
    part: slice = slice(None),
    seed: int = 1,
    ids: Sequence[str] = (),
) -> list[Item]:
    """That part of each set that a pattern names. The sets take turns, so a run that stops early has some of each."""
    generated = jobs.SEALED_SETS if sealed else jobs.SETS
    known = [*(evaluation.sets if evaluation else ()), *generated]
    names: list[str] = []
    for pattern in patterns:
        if not (matches := [name for name in known if fnmatch(name, pattern)]):
            raise PlanloopError("bad_input", f"there is no set {pattern} (there are: {', '.join(known)})")
        names += [name for name in matches if name not in names]
    if ids:
        every = (item for name in names for item in _named(evaluation, name, ids, seed))
        found = {item.id: item for item in islice(every, len(set(ids)))}
        if unknown := [wanted for wanted in ids if wanted not in found]:
            raise PlanloopError("bad_input", f"these sets have no work item {', '.join(unknown)}")
        return [found[wanted] for wanted in ids][part]
    sets = [
        evaluation.items(name, sealed)[part]
        if evaluation and name in evaluation.sets
        else [_generated(name, make, seed) for make in _shuffled(generated[name])[part]]
        for name in names
    ]
    return [item for turn in zip_longest(*sets) for item in turn if item]


def _named(evaluation: Evaluation | None, name: str, ids: Sequence[str], seed: int) -> Iterable[Item]:
    if evaluation and name in evaluation.sets:
        return [item for item in evaluation.items(name, sealed=False) if item.id in ids]
    return (item for make in jobs.SETS[name] if (item := _generated(name, make, seed)).id in ids)


def _shuffled(makers: list[Callable[..., Job]]) -> list[Callable[..., Job]]:
    """By a digest of the name, so that a new job leaves the others in their order."""
    return sorted(makers, key=lambda make: digest(make.__name__))


def _generated(name: str, make: Callable[..., Job], seed: int) -> Item:
    job = jobs.generate(make, seed)
    return Item(name, {"id": f"{job.name}-{seed}", "goal": job.goal, "files": job.files}, job)
