"""One bounded log file for each process."""

import os
import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

LIMIT_BYTES = 5 * 2**20


def open_log(path: Path) -> BinaryIO:
    """Processes append to the file itself, so that they outlive a killed supervisor unharmed."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab", buffering=0)


def rotate(path: Path) -> None:
    """Moves the end of a full log to NAME.log.1. The file is emptied in place, since its writer keeps it open."""
    with suppress(OSError):
        if path.stat().st_size <= LIMIT_BYTES:
            return
        try:
            with path.open("rb") as full, open_log(_older(path)) as older:
                older.truncate(0)
                full.seek(-LIMIT_BYTES, os.SEEK_END)
                shutil.copyfileobj(full, older)
        finally:
            os.truncate(path, 0)


def last_lines(path: Path, count: int) -> list[str]:
    lines: deque[bytes] = deque(maxlen=count)
    for part in (_older(path), path):
        with suppress(FileNotFoundError), part.open("rb") as file:
            lines.extend(file)
    return [_text(line) for line in lines]


def log_end(path: Path) -> str:
    """For the end of an error message."""
    return f"The end of {path}:\n" + "\n".join(f"  {line[:500]}" for line in last_lines(path, 12))


def follow(folder: Path, pattern: str) -> Iterator[tuple[str, str]]:
    """Yields (name, line) for what is written from now on, through rotations and in logs that appear later."""
    positions = {path: path.stat().st_size for path in folder.glob(pattern)}
    while True:
        time.sleep(0.2)
        for path in sorted(folder.glob(pattern)):
            with suppress(FileNotFoundError), path.open("rb") as file:
                position = positions.get(path, 0)
                file.seek(position if position <= path.stat().st_size else 0)
                positions[path] = file.tell()
                while (line := file.readline()).endswith(b"\n"):
                    positions[path] = file.tell()
                    yield path.stem, _text(line)


def _older(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


def _text(line: bytes) -> str:
    return line.decode(errors="replace").rstrip("\r\n")
