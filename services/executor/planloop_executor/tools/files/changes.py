"""The tools that change, move and delete files. They work on the step's manifest, which holds no link."""

import re
from difflib import get_close_matches
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import check_workspace, matching, matching_files, spelled_as_in, workspace_path
from planloop_contracts.phrases import listed
from planloop_contracts.tools import Guide
from planloop_executor.support.reading import read_text
from planloop_executor.support.writing import with_line_ends_of
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.documents.formats import is_packed, is_word
from planloop_workspace.documents.word.edit import edit_word
from planloop_workspace.text import decode, encode_like

_NAMED_FILES = 10


@tool(
    effects="workspace",
    guide=Guide(
        title="In {path}, replace {old} with {new}",
        summary="Replaces a piece of text in a file.",
        listing="standing",
        needs=("files",),
        reads=("path",),
        writes=("path",),
        for_tables="change_table",
    ),
)
async def edit_file(step: StepContext, path: str, old: str, new: str, everywhere: bool = False) -> str:
    """Replaces a piece of a text or Word file. It must occur exactly once, unless `everywhere`."""
    name = step.files.find(path)
    if is_packed(name) and not is_word(name):
        raise PlanloopError("not_text", f"{name} is not plain text, so it can be read but not edited")
    if not old:
        raise PlanloopError("bad_arguments", "old: it is empty; give the text to replace")
    data, legacy_encoding = await step.files.read(name), step.settings.legacy_encoding
    text = (await read_text(step, name)).text if is_word(name) else decode(data, name, legacy_encoding)
    # Line ends match whichever way they are written, and new ones follow the file's.
    pattern = re.compile(r"\r?\n".join(map(re.escape, old.replace("\r\n", "\n").split("\n"))))
    new = with_line_ends_of(text, new)
    edited, count = pattern.subn(lambda _: new, text)
    if not count:
        lines = [line.strip() for line in text.splitlines()[:5000] if len(line) < 500]
        nearest = get_close_matches(old.strip().partition("\n")[0][:500], lines, n=1)
        hint = f"; its nearest line is {nearest[0]!r}" if nearest else ""
        raise PlanloopError("no_match", f"{name} does not hold {old[:200]!r}{hint}")
    if count > 1 and not everywhere:
        raise PlanloopError(
            "ambiguous_edit",
            f"{name} holds {old[:200]!r} {count} times; add some of the text around it, or set everywhere",
        )
    if is_word(name):
        step.files.write(name, await parse(step.settings, name, edit_word, data, name, edited))
    else:
        step.files.write(name, encode_like(edited, data, name, legacy_encoding))
    check_workspace(step.files.own, step.settings)
    return f"Made {count} replacement{'s' * (count > 1)} in {name}"


@tool(
    effects="workspace",
    guide=Guide(
        title="Move {path} to {to}",
        summary="Moves or renames a file, folder or glob.",
        listing="standing",
        needs=("files",),
        reads=("path",),
        writes=("to",),
        advanced=("overwrite",),
    ),
)
async def move_file(step: StepContext, path: str, to: str, overwrite: bool = False) -> str:
    """Moves or renames a file or a folder, or moves the files of a glob into a folder."""
    files, source = step.files.manifest, step.files.spelled(path)
    names = _files_to_change(step, path)
    target = PurePosixPath() if to in (".", "./") else PurePosixPath(step.files.spelled(to))
    is_folder = to.endswith("/") or not target.parts or any(name.startswith(f"{target}/") for name in files)
    if names == [source] or names[0].startswith(f"{source}/"):
        target = target / PurePosixPath(source).name if is_folder else target
        moves = {name: f"{target}{name.removeprefix(source)}" for name in names}
    else:
        moves = {name: str(target / PurePosixPath(name).name) for name in names}
    # Only files in the target can be in the way.
    nearby = {name for name in files if not name.isascii() and f"{name}/".startswith(f"{target}/".removeprefix("./"))}
    moves = {name: spelled_as_in(workspace_path(place), nearby) for name, place in moves.items()}
    moved = {}
    for name, place in moves.items():
        if place in moved:
            raise PlanloopError("bad_path", f"{name} and another of the files would both become {place}")
        if place in files and place not in moves and not overwrite:
            raise PlanloopError("file_exists", f"{place} exists already; choose another name, or set overwrite")
        moved[place] = files[name]
    for name in moves:
        step.files.delete(name)
    files.update(moved)
    check_workspace(step.files.own, step.settings)
    return f"Moved {listed([f'{name} to {place}' for name, place in moves.items()], _NAMED_FILES)}"


@tool(
    effects="workspace",
    guide=Guide(
        title="Delete {path}",
        summary="Deletes a file, folder or glob.",
        listing="standing",
        needs=("files",),
        reads=("path",),
    ),
)
async def delete_file(step: StepContext, path: str) -> str:
    """Deletes a file, a folder, or the files of a glob."""
    names = _files_to_change(step, path)
    for name in names:
        step.files.delete(name)
    return f"Deleted {listed(names, _NAMED_FILES)}"


def files_named(step: StepContext, path: str) -> list[str]:
    """The file of this name, or else those in this folder, or else those that match this glob. Never none."""
    return _file_or_folder(step, path) or matching(workspace_path(path), step.files.manifest) or [step.files.find(path)]


def _files_to_change(step: StepContext, path: str) -> list[str]:
    """As `files_named`, but a glob takes folders only if it says so with a slash."""
    glob = workspace_path(path) + "/" * path.endswith("/")
    if names := _file_or_folder(step, path) or matching_files(glob, step.files.manifest):
        return names
    inside = files_named(step, path)[0]
    raise PlanloopError(
        "file_not_found", f"{path} matches no file, only folders such as that of {inside}; to take those, write {path}/"
    )


def _file_or_folder(step: StepContext, path: str) -> list[str]:
    name, files = step.files.spelled(path), step.files.manifest
    return [name] if name in files else sorted(other for other in files if other.startswith(f"{name}/"))
