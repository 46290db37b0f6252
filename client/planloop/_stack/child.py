"""One supervised process."""

import os
import signal
import subprocess
import time
from abc import ABC, abstractmethod

from planloop._stack.layout import Layout
from planloop._stack.logs import open_log
from planloop._stack.processes import MARK_VARIABLE, end_marked

_STEADY_SECONDS = 10
_BACKOFF_SECONDS = (0, 0, 0, 0.5, 1, 2, 5)


class Child(ABC):
    def __init__(self, name: str, layout: Layout, stack_mark: str) -> None:
        self.name = name
        self.layout = layout
        self.log = layout.log(name)
        self.mark = f"{stack_mark}{name}."
        self.quick_deaths = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0
        self._due_at = 0.0

    @abstractmethod
    def prepare(self) -> list[str]:
        """Makes what the process needs, and returns its command."""

    def environment(self) -> dict[str, str]:
        return {**os.environ, MARK_VARIABLE: self.mark}

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def due(self) -> bool:
        return self._process is None and time.monotonic() >= self._due_at

    def start(self) -> None:
        self._started_at = time.monotonic()
        command = self.prepare()
        with open_log(self.log) as log:
            self._process = subprocess.Popen(
                command,
                cwd=self.layout.home,
                env=self.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def reap(self) -> int | None:
        """If the process has ended: clears what it left behind, sets its restart, and returns its exit code."""
        if self._process is None or (code := self._process.poll()) is None:
            return None
        self._process = None
        end_marked(self.mark)
        self.back_off()
        return code

    def back_off(self) -> None:
        now = time.monotonic()
        self.quick_deaths = self.quick_deaths + 1 if now - self._started_at < _STEADY_SECONDS else 0
        self._due_at = now + _BACKOFF_SECONDS[min(self.quick_deaths, len(_BACKOFF_SECONDS) - 1)]

    def forget(self) -> None:
        """After the supervisor itself ended the process."""
        if self._process:
            self._process.poll()
        self._process = None


def describe_exit(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
