"""The step option `allow_empty`, under which a glob that matches no file is no failure."""

from collections.abc import Mapping
from typing import TypeGuard

from pydantic import JsonValue

from planloop_contracts.content import Content
from planloop_contracts.files import matching
from planloop_contracts.references import Lookup, fill, text_of
from planloop_runtime.worker.context import StepContext


def without_empty_globs(
    args: Mapping[str, JsonValue], reads: tuple[str, ...], lookup: Lookup, step: StepContext
) -> dict[str, JsonValue] | Content:
    """The arguments less their empty globs, or the step's result if one argument's globs are all empty."""
    kept = dict(args)
    for name in (name for name in reads if name in args):
        if isinstance(given := args[name], dict):
            # A recipe's query has its paths by their tables' names.
            if isinstance(inner := without_empty_globs(given, tuple(given), lookup, step), Content):
                return inner
            kept[name] = inner
            continue
        templates = given if isinstance(given, list) else [*given.values()] if isinstance(given, dict) else [given]
        paths = [fill(template, lookup) for template in templates]
        globs = {path: matching(path, step.files.manifest) for path in paths if _is_glob(path, step)}
        if globs and not any(globs.values()):
            return no_files(" or ".join(globs))
        if isinstance(given, list):
            kept[name] = [each for each, path in zip(given, paths, strict=True) if globs.get(text_of(path), True)]
    return kept


def no_files(glob: str) -> Content:
    return Content(text=f"Nothing to do: no file matches {glob}.", nothing=True, expected=True)


def _is_glob(path: JsonValue, step: StepContext) -> TypeGuard[str]:
    """A folder with its slash is one too. A file's name or an earlier step's table may hold the same marks."""
    if not isinstance(path, str) or path in step.files.manifest or path.strip() in step.table_results:
        return False
    return path != "./" and "\n" not in path and (path.endswith("/") or "*" in path or "?" in path)
