"""Documents into a table, a row for each. Code picks the files and writes the plan; the model names the columns."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import matching
from planloop_contracts.jobs import Planned
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import escape
from planloop_planner.case import Case, object_of
from planloop_planner.situation import brief
from planloop_planner.wording import Wording, key_words, read_goal
from planloop_runtime.prompts import load_prompt
from planloop_workspace.documents.formats import kind_by_name

_TOOLS = ("list_files", "extract", "save_records")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
_PLAIN_SUFFIXES = (".txt", ".md", ".eml")
_A_TABLE = re.compile(r"\b(?:table|csv|(?P<sheet>spreadsheet|excel|workbook))\b", re.I)
_EXTRACTS = re.compile(r"\bextract\b", re.I)
_TYPES = ["text", "number", "date"]
_COLUMN = object_of(name={"type": "string", "pattern": '^[^\\s"\\\\{}]{1,40}$'}, type={"enum": _TYPES})
_COLUMNS = object_of(columns={"type": "array", "items": _COLUMN, "maxItems": 30})


async def plan_to_extract(case: Case) -> Planned | None:
    request, paths = case.request, case.files.manifest
    goal = "\n".join([request.goal.strip(), *request.constraints, *request.comments])
    wording = read_goal(goal, paths)
    targets = [path for path in wording.targets if path.lower().endswith(_TABLE_SUFFIXES)]
    table = _A_TABLE.search(goal) if wording.may_write and not wording.targets else None
    if not (targets or table) or wording.missing or not all(map(case.has_tool, _TOOLS)):
        return None
    if not (documents := _documents_meant(goal, wording, set(paths) - set(targets))):
        return None
    situation = f"Documents: {', '.join(documents[:2])}{', ...' * (len(documents) > 2)}\nGoal: {brief(goal, 1200)}"
    columns = await case.ask_until_sound(load_prompt(__package__, "columns"), situation, lambda: _COLUMNS, _columns_in)
    if not columns:
        return None
    target = targets[-1] if targets else _new_name(documents, ".xlsx" if table and table["sheet"] else ".csv", paths)
    steps: list[Step] = []
    files: Any = [*map(escape, documents)]
    if pattern := _pattern_for(documents, paths):
        steps.append(Step(id="files", tool="list_files", args={"path": escape(pattern)}, title=f"List {pattern}"))
        files = "{{files}}"
    title = f"Extract {brief(', '.join(columns), 80)} from each"
    args: dict[str, JsonValue] = {"path": "{{item}}", "schema": columns}
    steps.append(Step(id="records", tool="extract", args=args, for_each=files, on_error="continue", title=title))
    args = {"path": escape(target), "files": files, "records": "{{records}}"}
    steps.append(Step(id="save", tool="save_records", args=args, on_error="stop", title=f"Save {target}"))
    return Planned(plan=Plan(steps=steps), strategy="extract")


def _documents_meant(goal: str, wording: Wording, paths: Collection[str]) -> list[str]:
    """None where the goal may be about tables or notes, which the other tools read with fewer model calls."""
    rich = {path for path in paths if kind_by_name(path) not in (None, "workbook")}
    plain = {path for path in paths if path.lower().endswith(_PLAIN_SUFFIXES) and "readme" not in path.lower()}
    readable, words = sorted(rich | plain), key_words(re.sub(r"\S+\.(?:csv|tsv|xlsx|jsonl?)\b", "", goal))
    globs = [word.strip("`'\".,;:") for word in goal.split() if "*" in word or "/" in word]
    by_glob = [path for glob in filter(None, globs) for path in matching(glob, readable)]
    by_folder = [path for path in readable if key_words(str(PurePosixPath(path).parent)) & words]
    by_name = [path for path in readable if key_words(path) & words]
    # The files in a folder of invoices are invoices, whatever each is called.
    meant = wording.named or by_glob or by_folder or (readable if len(readable) == len(paths) else by_name)
    if (formats := {suffix for suffix in ("pdf", "docx", "html") if suffix in words}) and not wording.named:
        meant = [path for path in meant if PurePosixPath(path).suffix[1:].lower() in formats] or meant
    is_job = rich.intersection(meant) or (_EXTRACTS.search(goal) and len(meant) > 1)
    return list(dict.fromkeys(meant)) if is_job and set(meant) <= set(readable) else []


def _columns_in(reply: dict[str, Any]) -> dict[str, JsonValue]:
    try:
        columns = {escape(column["name"].strip()): column["type"] for column in reply["columns"]}
    except (KeyError, TypeError, AttributeError):
        raise PlanloopError("bad_output", "give `columns`, each with a name and a type") from None
    wanted = (name for name in columns if name and not re.fullmatch(r"(?:source_?)?file_?(?:name)?|path", name, re.I))
    # A "number" that names a thing may hold letters, and zeros at its start.
    return {
        name: "text"
        if columns[name] not in _TYPES or re.search(r"(?:number|\bno|_no|_id|nummer)$", name)
        else columns[name]
        for name in wanted
    }


def _pattern_for(documents: list[str], paths: Collection[str]) -> str | None:
    """A folder or a glob that names just these, so that the plan can be saved and run on next month's."""
    folder, suffix = documents[0].rpartition("/")[0], PurePosixPath(documents[0]).suffix
    patterns = [f"{folder}/", f"{folder}/*{suffix}"] if folder else [f"*{suffix}"]
    fitting = (pattern for pattern in patterns if set(matching(pattern, paths)) == set(documents))
    return next(fitting, None) if len(documents) > 1 else None


def _new_name(documents: list[str], suffix: str, paths: Collection[str]) -> str:
    stem = PurePosixPath(documents[0]).parent.name or "extracted"
    names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in range(1, len(paths) + 2))
    return next(name for name in names if name not in paths)
