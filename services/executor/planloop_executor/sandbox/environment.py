"""A project's `planloop.yaml`: what its commands need around them, and what its setup command has left."""

import json
import platform
import re
import shlex
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.environment import DECLARATION, Declaration
from planloop_contracts.files import Manifest, covered, digest_of
from planloop_runtime.sandbox.layout import HOME, ROOT, WORKING_FOLDER, Mounts
from planloop_runtime.settings import Settings
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.declaration import declaration_in

HOME_FOLDER, WORK_FOLDER = "home", "workspace"
_DEPENDENCY_LISTS = (
    *("requirements*.txt", "constraints.txt", "pyproject.toml", "*.lock", "package.json", "package-lock.json"),
    *("pnpm-lock.yaml", "go.mod", "go.sum", "Cargo.toml", "Gemfile", "pom.xml"),
)
_COMMAND_FOLDERS = (WORKING_FOLDER / ".venv/bin", WORKING_FOLDER / "node_modules/.bin", HOME / ".local/bin")


@dataclass(frozen=True)
class Environment:
    declared: Declaration
    host_folders: dict[PurePosixPath, Path]
    setup_files: list[str]
    kept: Path
    """Where its setup's results are, once that has run. The name is a digest of all that went into them."""

    def preamble(self) -> list[str]:
        """The lines of shell that come before a command."""
        declared, folders = self.declared, [*_COMMAND_FOLDERS, *(folder / "bin" for folder in self.host_folders)]
        lines = [f'export PATH={shlex.quote(":".join(map(str, folders)))}:"$PATH"']
        # planloop's own packages would hide the versions that the project asks for.
        lines += ["unset PYTHONPATH"] * bool(declared.needs_setup or declared.folders)
        return [*lines, *(f"export {name}={shlex.quote(value)}" for name, value in declared.variables.items())]

    def mounts(self, files: Manifest) -> Mounts:
        if not self.declared.needs_setup:
            return Mounts(read_only=self.host_folders)
        if not self.kept.is_dir():
            raise PlanloopError(
                "setup_needed",
                f"the environment in {DECLARATION} has not been set up on this node, or its files have changed since; "
                "run `planloop setup`, or make this step need a `setup` step",
            )
        self.kept.touch()
        made = {HOME / name: path for name, path in _folders_made(self.kept / HOME_FOLDER, ()) if name != ".cache"}
        made |= {WORKING_FOLDER / name: path for name, path in _folders_made(self.kept / WORK_FOLDER, files)}
        return Mounts(read_only=self.host_folders | made)


async def environment_of(step: StepContext) -> Environment:
    settings, files = step.settings, step.files.manifest
    declared = await declaration_in(step.files)
    folders = dict(_lent(folder, settings) for folder in declared.folders)
    named = {word.removeprefix("./") for word in re.split(r"""[\s"'=;&|()<>]+""", declared.setup)} & files.keys()
    setup_files = sorted({*named, *covered([*_DEPENDENCY_LISTS, *declared.setup_files], files)})
    ingredients = [
        declared.model_dump(exclude={"test"}),
        {name: files[name].digest for name in setup_files if declared.setup},
        [settings.sandbox, settings.sandbox_image, sys.base_prefix, platform.python_version()],
    ]
    name = digest_of(json.dumps(ingredients, sort_keys=True).encode())[:24]
    return Environment(declared, folders, setup_files, settings.home / "environments" / name)


def _lent(folder: str, settings: Settings) -> tuple[PurePosixPath, Path]:
    """A file in a workspace can only ask. The node's own settings decide what of the host a sandbox may see."""
    asked = Path(folder).expanduser()
    real = asked.resolve()
    if not asked.is_absolute() or ".." in asked.parts:
        raise PlanloopError("bad_environment", f"{DECLARATION}: give the folder {folder} by its full path")
    if not any(real.is_relative_to(allowed.expanduser().resolve()) for allowed in settings.sandbox_folders):
        raise PlanloopError(
            "bad_environment",
            f"{DECLARATION} asks for the folder {folder}; to lend it, list it in the setting sandbox_folders",
        )
    if not real.is_dir():
        raise PlanloopError("bad_environment", f"{DECLARATION}: there is no folder {folder} on this node")
    inside, home = PurePosixPath("/", *asked.parts[1:]), settings.home.resolve()
    if home.is_relative_to(real) or real.is_relative_to(home) or inside.is_relative_to(ROOT):
        raise PlanloopError("bad_environment", f"{DECLARATION}: {folder} overlaps planloop's own, and cannot be lent")
    return inside, real


def _folders_made(top: Path, files: Collection[str], prefix: str = "") -> Iterator[tuple[str, Path]]:
    """Those that the workspace does not have itself. Never a link, which the host would follow."""
    for path in sorted((top / prefix).iterdir()):
        name = prefix + path.name
        if path.is_symlink() or not path.is_dir() or name in files:
            continue
        if any(file.startswith(f"{name}/") for file in files):
            yield from _folders_made(top, files, f"{name}/")
        else:
            yield name, path
