"""A task's protected files: which it holds, which a step names, and whether their text may be in its results."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.events import Origin
from planloop_contracts.files import Changes, Manifest, composed, matching, spelled_as_in, workspace_path
from planloop_contracts.phrases import listed
from planloop_contracts.protection import REASONS, Reason, lists_any, protected_among
from planloop_contracts.references import text_of, texts_in
from planloop_contracts.task import Concern
from planloop_ledger.core.context import Context
from planloop_ledger.core.secrets import protected_secrets
from planloop_ledger.core.state import ProtectedPaths, StepState, TaskState

ALL_EXCLUDED = "git:excluded"
"""As a concern's path, it stands for all of the task's files that git excludes."""


def protected_paths(state: TaskState, context: Context) -> Mapping[str, Reason]:
    """Of all the paths that the task ever held, and the secrets in its plans. Each is matched once."""
    known, patterns = state.protected, context.rules.protected
    if known.patterns != patterns:
        known = state.protected = ProtectedPaths(patterns)
    if known.seen == len(state.paths) and known.plans_seen == len(state.versions):
        return known.found
    snapshot = state.origin.snapshot
    found = {} if known.seen else protected_among(patterns, snapshot)
    written = state.paths[max(known.seen, len(snapshot)) :]
    found |= protected_among(patterns, {path: state.file_seen_by(None, path) for path in written})
    for version in state.versions[known.plans_seen :]:
        found.update(dict.fromkeys(protected_secrets(version.plan, context), "listed"))
    known.found |= found
    known.has_listed |= "listed" in found.values()
    known.seen, known.plans_seen = len(state.paths), len(state.versions)
    return known.found


def is_private(state: TaskState, context: Context) -> bool:
    """Whether a step was given a protected file, or the task so much as holds one that the user listed."""
    return state.stays_local or bool(protected_paths(state, context) and state.protected.has_listed)


def folders_to_store(state: TaskState, context: Context) -> dict[str, Changes]:
    """The changes to its agent's and team's folders, marked so that later tasks are as private as this one."""
    mark = {"from_private_task": True if is_private(state, context) else None}
    return {
        name: {path: entry and entry.model_copy(update=mark) for path, entry in changes.items()}
        for name, changes in state.folder_changes().items()
    }


def inherits_privacy(origin: Origin, context: Context) -> bool:
    """Whether its agent's or team's folder may hold protected text."""
    places = tuple(origin.folders)
    kept = [entry for path, entry in origin.snapshot.items() if path.startswith(places)] if places else []
    return bool(kept) and (lists_any(context.rules.protected) or any(entry.from_private_task for entry in kept))


def notices(snapshot: Manifest, context: Context) -> Iterator[str]:
    """For the files that are protected without the user's having said so."""
    found = protected_among(context.rules.protected, snapshot)
    for reason in ("key", "excluded"):
        if paths := [path for path, why in found.items() if why == reason]:
            remedy = (
                "A step gets one only if it asks for it; to lift that, list its name after a ! in the setting protected"
            )
            yield f"protected ({REASONS[reason]}): {listed(paths)}. {remedy}"


def about_writing(state: TaskState, step: StepState, path: str, context: Context) -> Iterator[Concern]:
    held = protected_paths(state, context).get(path)
    if reason := held or protected_among(context.rules.protected, {path: None}).get(path):
        yield _concern(step, "writes", path, reason)


def about_reading(
    state: TaskState, step: StepState, args: dict[str, JsonValue], exists: Callable[[str], object], context: Context
) -> Iterator[Concern]:
    protected = protected_paths(state, context)
    # A recipe's query has its paths by their tables' names.
    tables = [*texts_in(args.get("tables"))] if isinstance(args.get("tables"), dict) else []
    if tables:
        args = args | {"path": [*texts_in(args.get("path")), *tables]}
    named = _in_path(args["path"], protected) if "path" in args else _in_text(args, protected)
    yield from (_concern(step, "reads", path, protected[path]) for path in named if exists(path))
    # They are here since the goal or --include asked for them, and code or a search finds them without their names.
    if "path" not in args and (paths := [p for p, reason in protected.items() if reason == "excluded" and exists(p)]):
        message = f"it can read {listed(paths)}, which git excludes"
        yield Concern(kind="protected", step_id=step.id, message=message, path=ALL_EXCLUDED)


def _in_path(given: JsonValue, protected: Mapping[str, Reason]) -> list[str]:
    """A glob or a folder never takes in a key, so that a step that reads everything leaves keys out."""
    named = []
    for each in given if isinstance(given, list) else [given]:
        with suppress(PlanloopError):
            target = spelled_as_in(workspace_path(text_of(each)), protected)
            others = (path for path, reason in protected.items() if reason != "key")
            named += [target] if target in protected else matching(target, others)
    return list(dict.fromkeys(named))


def _in_text(args: dict[str, JsonValue], protected: Mapping[str, Reason]) -> Iterator[str]:
    text = composed(" ".join(map(text_of, args.values())))
    for path, reason in protected.items():
        name = composed(path.rpartition("/")[2])
        if reason != "excluded" and name in text and re.search(rf"(?<![\w.]){re.escape(name)}(?!\.?\w)", text):
            yield path


def _concern(step: StepState, verb: str, path: str, reason: Reason) -> Concern:
    message = f"it {verb} {path}, which is protected" + ("" if reason == "listed" else f" ({REASONS[reason]})")
    return Concern(kind="protected", step_id=step.id, message=message, path=path)
