"""A run's wrong work items in full, for sorting them by cause."""

import inspect
import json
from pathlib import Path
from textwrap import indent

from bench.quality.data import Item
from bench.quality.jobs.job import Job, files_in
from bench.quality.jobs.office.formats import tables_of, text_of
from bench.quality.results import Run

_KEPT_CHARACTERS = 4000


def written(workspace: Path, since: float) -> dict[str, str]:
    """The start of each file that was made, changed or moved after that time."""
    return {
        name: (text_of(path) or str(tables_of(path) or f"{path.stat().st_size} bytes"))[:_KEPT_CHARACTERS]
        for name, path in files_in(workspace).items()
        if path.stat().st_ctime > since
    }


def _expected(item: Item) -> object:
    return _described(item.source.grader) if isinstance(item.source, Job) else item.row.get("answer") or item.check


def _described(value: object) -> object:
    """A grader as its name and the values that it was made with."""
    if inspect.isfunction(value):
        return {value.__qualname__.partition(".")[0]: _described(inspect.getclosurevars(value).nonlocals)}
    if isinstance(value, dict):
        return {str(key): _described(inner) for key, inner in value.items()}
    if isinstance(value, bytes):
        return f"{len(value)} bytes"
    return [_described(inner) for inner in value] if isinstance(value, list | tuple) else value


def failures(items: list[Item], run: Run, characters: int) -> str:
    """Each text is cut to so many `characters`, of which half are from its end."""

    def line(heading: str, value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        if len(text) > characters:
            text = f"{text[: characters // 2]} [...] {text[-characters // 2 :]}"
        return f"{heading}: {indent(text, '    ').lstrip()}"

    rows, lines = run.rows(items), []
    for item in items:
        if item.key not in rows or rows[item.key]["score"]["right"]:
            continue
        attempt = rows[item.key]["attempt"]
        lines += [f"\n## {item.id}", line("Goal", item.goal), line("Expected", _expected(item))]
        told = attempt | {"changed_unasked": rows[item.key]["changed_unasked"]}
        names = ("answer", "outcome", "error", "warnings", "changed_unasked")
        lines += [line(name.replace("_", " ").capitalize(), told[name]) for name in names if told[name]]
        lines += [line(f"File {name}", text) for name, text in rows[item.key].get("written", {}).items()]
        for step in attempt["steps"]:
            lines += [line(f"Step {step['id']}, {step['tool']}", step["args"]), line("  Result", step["result"])]
        for number, call in enumerate(attempt["calls"], 1):
            lines += [line(f"Call {number}, {call['by']}", call["message"]), line("  Reply", call["reply"])]
    return "\n".join(lines) or "No item was wrong."
