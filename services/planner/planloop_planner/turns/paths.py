"""The files that a path in a step stands for."""

from collections.abc import Collection

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import matching, spelled_as_in, workspace_path


def covered_by(path: str, files: Collection[str]) -> list[str]:
    """The file of this name, or else those in this folder, or else those that match this glob."""
    if path.strip("./") == "":
        return list(files)
    try:
        name = spelled_as_in(workspace_path(path), files)
    except PlanloopError:
        return []
    return [name] if name in files else [each for each in files if each.startswith(f"{name}/")] or matching(name, files)
