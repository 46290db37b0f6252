"""A backup: the ledger's database, and the files of the home that cannot be made again."""

import asyncio
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import entry_points, version
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from planloop._stack import control, identity
from planloop._stack.database import database
from planloop_contracts.base import PlanloopError
from planloop_runtime import node_names
from planloop_runtime.settings import Settings, load_settings

_FORMAT = 1
_LABEL = "planloop.json"
_HOME_FILES = (
    *("config.yaml", ".env", "token", "secrets.json", "reasoning/*", "write-backs/*.jsonl", node_names.FILE),
    *("stack/access.json", "stack/logins.json", "stack/tls/*.pem"),
)
Say = Callable[[str], None]


def ledger_upkeep() -> Any:
    """Only the ledger knows its tables."""
    return entry_points(group="planloop.upkeep")["ledger"].load()


def back_up(settings: Settings, target: Path, say: Say) -> int:
    """Returns the number of tasks. The file appears only once it is whole, and only its owner can read it."""
    if target.exists():
        raise PlanloopError("bad_input", f"{target} exists already; choose another name")
    with database(settings, say) as dsn, _as_input_errors(target), TemporaryDirectory(dir=target.parent) as scratch:
        (draft := Path(scratch, target.name)).touch(0o600)
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr(_LABEL, json.dumps({"format": _FORMAT, "planloop": version("planloop")}))
            for path in (path for pattern in _HOME_FILES for path in settings.home.glob(pattern) if path.is_file()):
                archive.write(path, f"home/{path.relative_to(settings.home).as_posix()}")
            tasks = asyncio.run(ledger_upkeep().dump(dsn, archive))
        draft.rename(target)
    return int(tasks)


def restore(home: Path, source: Path, say: Say) -> int:
    """Returns the number of tasks that had not ended. A restore that fails leaves the home as it was."""
    if control.supervisor_state(load_settings(home)):
        raise PlanloopError(
            "not_empty", "this home's stack is running; restore into a new home, or run `planloop down`"
        )
    with _as_input_errors(source), ZipFile(source) as archive, ExitStack() as undo:
        if json.loads(archive.read(_LABEL))["format"] > _FORMAT:
            raise PlanloopError("bad_input", f"{source} was made by a newer planloop; upgrade planloop")
        if damaged := archive.testzip():
            raise BadZipFile(f"{damaged} is damaged")
        for name, path in _home_files(archive, home):
            if path.exists():
                say(f"Kept this home's own {path.relative_to(home)}.")
                continue
            for folder in reversed([folder for folder in path.parents if folder.is_relative_to(home)]):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            undo.callback(path.unlink)
            path.write_bytes(archive.read(name))
        settings = load_settings(home)
        with database(settings, say) as dsn:
            unended = asyncio.run(ledger_upkeep().load(dsn, archive))
            undo.pop_all()
            if not settings.nats_url:
                identity.adopt_names(settings, dsn)
    return int(unended)


def _home_files(archive: ZipFile, home: Path) -> Iterator[tuple[str, Path]]:
    for name in archive.namelist():
        path = PurePosixPath("/", name)
        if ".." not in path.parts and any(path.match(f"/home/{pattern}") for pattern in _HOME_FILES):
            yield name, home.joinpath(*path.parts[2:])


@contextmanager
def _as_input_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PlanloopError("bad_input", f"cannot use {file}: {error.strerror}") from None
    except (BadZipFile, KeyError, zlib.error, json.JSONDecodeError) as error:
        raise PlanloopError("bad_input", f"{file} is not a whole planloop backup: {error}") from None
