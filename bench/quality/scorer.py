"""Whether an item was done right, and whether files were changed that it did not ask to change."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from bench.quality.data import Evaluation, Item
from bench.quality.jobs.job import table
from bench.quality.results import Attempt
from planloop._stack.programs import BUBBLEWRAP
from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import MIB
from planloop_runtime.sandbox.bubblewrap import python_command, sandbox_problem
from planloop_runtime.sandbox.layout import JOB_FOLDER, WORKING_FOLDER, Mounts
from planloop_runtime.settings import Settings

_SANDBOX_SECONDS = 60
_PASSED = "all passed"
_RUN_INPUT = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
exec(sys.stdin.read(), {{"__name__": "__main__"}})
print("\\n{_PASSED}")
"""


def is_right(item: Item, attempt: Attempt, workspace: Path) -> bool:
    """The answer to an item with tools is the JSON list of the calls made."""
    answer = attempt.answer
    if not isinstance(item.source, Evaluation):
        told = answer or attempt.error or ""
        return (item.is_unanswerable or not attempt.error) and item.source.grade(told, workspace, attempt.outcome)
    if attempt.error:
        return False
    if item.tools:
        return calls_match(json.loads(answer), item.row["answer"])
    if item.check.get("type") == "python":
        return _runs_to_its_end(f"{_code_in(answer)}\n\n{item.check['code']}", Mounts())
    if item.check.get("type") == "tests":
        script = JOB_FOLDER / "grade.py"
        correct = f"runpy.run_path('{script}')['correct']({dict(item.row)!r}, {answer!r}, '{WORKING_FOLDER}')"
        mounts = Mounts(read_only={script: item.source.script, WORKING_FOLDER: workspace})
        return _runs_to_its_end(f"import runpy\nassert {correct}", mounts)
    return bool(item.source.grade.correct(item.row, answer, workspace))


def fields_right(item: Item, workspace: Path) -> tuple[int, int] | None:
    """For an item that asks for records: how many of their fields the saved table has, and of how many."""
    if not isinstance(item.source, Evaluation) or item.check.get("type") != "records":
        return None
    records, path = item.check["records"], workspace / item.check["file"]
    rows = [row for row in item.source.grade.table(path) if any(row)][1:] if path.is_file() else []
    return sum(max((_fields_in(row, record, item) for row in rows), default=0) for record in records), 3 * len(records)


def _fields_in(row: list[str], record: dict[str, Any], item: Item) -> int:
    """The evaluation's own rule judges each field, in a row whose other fields are right."""
    assert isinstance(item.source, Evaluation)
    grade = item.source.grade
    right = [record["company"], record["dates"][0], record["total"]]
    alone = {"id": item.id, "check": {"type": "records", "file": "row.csv", "records": [record]}}
    with tempfile.TemporaryDirectory() as folder:

        def passes(field: int, cell: str) -> bool:
            cells = [*right[:field], cell, *right[field + 1 :]]
            Path(folder, "row.csv").write_text(table("company,date,total", [cells]), "utf-8")
            return bool(grade.correct(alone, "", folder))

        return sum(any(passes(field, cell) for cell in row) for field in range(len(right)))


def files_to_keep(item: Item, workspace: Path) -> dict[str, str | None]:
    """The digest of each file that a right run leaves as it is. Call it before the run."""
    names = [path.relative_to(workspace).as_posix() for path in workspace.rglob("*") if path.is_file()]
    to_change = files_to_change(item, workspace)
    return {name: _digest(workspace / name) for name in names if name not in to_change}


def changed_unasked(to_keep: dict[str, str | None], workspace: Path) -> list[str]:
    return sorted(name for name, digest in to_keep.items() if _digest(workspace / name) != digest)


def files_to_change(item: Item, workspace: Path) -> set[str]:
    """Those that do not yet satisfy the item's check."""
    if not isinstance(item.source, Evaluation):
        return item.source.files_to_change
    check, grade = item.check, item.source.grade
    match check.get("type"):
        case "tests":
            return {check["program"]}
        case "tree":
            before = grade.tree(workspace / check["root"])
            changing = (name for name, entry in before.items() if check["tree"].get(name) != entry)
            return {Path(check["root"], name).as_posix() for name in changing}
        case "tables":
            return {
                name
                for name, wanted in check["tables"].items()
                if not grade.correct({**item.row, "check": {**check, "tables": {name: wanted}}}, "", workspace)
            }
    return set()


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _code_in(answer: str) -> str:
    """The longest fenced block that defines a function, or else the whole answer."""
    blocks = [block for block in re.findall(r"```\w*\n(.*?)(?:```|\Z)", answer, re.S) if "def " in block]
    return max(blocks, key=len, default=answer)


def _runs_to_its_end(program: str, mounts: Mounts) -> bool:
    """Runs it in planloop's sandbox, since a model wrote some of it."""
    folder = str(BUBBLEWRAP.ensure(Settings().cache, print).parent)
    if folder not in os.environ["PATH"].split(os.pathsep):
        os.environ["PATH"] = folder + os.pathsep + os.environ["PATH"]
    if problem := sandbox_problem():
        raise PlanloopError("no_sandbox", problem)
    with Path(os.devnull).open("wb") as info:
        command = python_command(["-c", _RUN_INPUT], mounts, 64 * MIB, info.fileno())
        try:
            ran = subprocess.run(
                command,
                input=program.encode(),
                capture_output=True,
                env={},
                pass_fds=[info.fileno()],
                timeout=_SANDBOX_SECONDS,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            return False
    return ran.stdout.endswith(f"\n{_PASSED}\n".encode())


def calls_match(made: list[dict[str, Any]], wanted: list[dict[str, Any]]) -> bool:
    """Each wanted call was made once, in any order, and no other."""
    if len(made) != len(wanted) or not wanted:
        return len(made) == len(wanted)
    ((name, accepted),) = wanted[0].items()
    return any(
        name in call and _fits(call[name], accepted) and calls_match(made[:index] + made[index + 1 :], wanted[1:])
        for index, call in enumerate(made)
    )


def _fits(given: Any, accepted: Any) -> bool:
    """A mapping lists the accepted values of each key, among which "" lets it be left out."""
    if isinstance(accepted, dict):
        return (
            isinstance(given, dict)
            and given.keys() <= accepted.keys()
            and all(any(_fits(given.get(key, ""), value) for value in values) for key, values in accepted.items())
        )
    if isinstance(accepted, list):
        return isinstance(given, list) and len(given) == len(accepted) and all(map(_fits, given, accepted))
    if isinstance(accepted, str) and isinstance(given, str):
        return re.sub(r"[\s,./_-]", "", given).casefold() == re.sub(r"[\s,./_-]", "", accepted).casefold()
    return bool(given == accepted)
