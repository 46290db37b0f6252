"""What came of each item, stored as it arrives."""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bench.quality.data import Item, digest
from planloop_contracts.base import PlanloopError


@dataclass(frozen=True)
class Attempt:
    """What a solver gives for an item."""

    answer: str
    tokens_read: int = 0
    tokens_uncached: int | None = None
    tokens_written: int = 0
    seconds: float | None = None
    """None where cached replies make it meaningless."""
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    task: str | None = None
    outcome: str | None = None
    """The task's own word on how it ended. A peer has none."""
    steps: list[dict[str, Any]] = field(default_factory=list)
    calls: list[dict[str, str]] = field(default_factory=list)
    """The last message of each model call, and its reply."""
    rules: list[str] = field(default_factory=list)
    """The house rules that its evidence names."""

    @property
    def warned(self) -> bool:
        return bool(self.warnings or self.error) or self.outcome not in (None, "done")


@dataclass(frozen=True)
class Score:
    """All that is kept of a sealed item."""

    right: bool
    warned: bool
    """It came with a warning, an error, or another outcome than `done`."""
    changed_unasked: bool | None = None
    """None if the item has no file that it must leave alone."""
    tokens_read: int = 0
    tokens_uncached: int | None = None
    tokens_written: int = 0
    seconds: float | None = None
    fields: tuple[int, int] | None = None
    """How many were right, and of how many, where the item asks for records."""


class Run:
    """The results of one solver on one model: a file of JSON lines for each set."""

    def __init__(self, folder: Path, label: str, sealed: bool = False) -> None:
        if not re.fullmatch(r"\w[\w.+-]*", label):
            raise PlanloopError("bad_input", f"a label takes letters, digits and . + - _, unlike {label!r}")
        self.label, self.sealed, self.folder = label, sealed, folder / label

    def keep_to(self, options: dict[str, Any]) -> None:
        """Refuses to go on with other options than the run began with."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / "options.json"
        if any(self.folder.rglob("*.jsonl")) and (began := json.loads(path.read_text("utf-8"))) != options:
            raise PlanloopError("bad_input", f"{self.label} began with {json.dumps(began)}: give another --label")
        path.write_text(json.dumps(options), "utf-8")

    def scores(self, items: list[Item]) -> dict[str, Score]:
        return {key: Score(**row["score"]) for key, row in self.rows(items).items()}

    def rows(self, items: list[Item]) -> dict[str, dict[str, Any]]:
        """By the key of each of these items that has been run."""
        stored = {}
        for path in {self._path(item) for item in items}:
            for line in path.read_bytes().splitlines() if path.exists() else []:
                with suppress(ValueError):  # A run that was killed can leave half a line.
                    row = json.loads(line)
                    stored[row["item"]] = row
        return {item.key: stored[self._name(item)] for item in items if self._name(item) in stored}

    def add(self, item: Item, score: Score, details: dict[str, Any]) -> None:
        (path := self._path(item)).parent.mkdir(parents=True, exist_ok=True)
        row = {"item": self._name(item), "score": asdict(score)} | ({} if self.sealed else details)
        is_cut = path.exists() and not path.read_bytes().endswith(b"\n")
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" * is_cut + json.dumps(row) + "\n")

    def _name(self, item: Item) -> str:
        return digest(item.key, 16) if self.sealed else item.key

    def _path(self, item: Item) -> Path:
        return self.folder / ("sealed" if self.sealed else "work") / f"{item.set}.jsonl"
