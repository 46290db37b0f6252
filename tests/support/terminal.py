"""Runs a command at a real terminal."""

import os
import pty
import select
import subprocess
import sys
import time


class Terminal:
    def __init__(self, stack, *args, cwd, **environment):
        self._screen, program_end = pty.openpty()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "planloop", *map(str, args)],
            cwd=cwd,
            env=stack.env | {"TERM": "xterm", "COLUMNS": "120"} | environment,
            stdin=program_end,
            stdout=program_end,
            stderr=program_end,
        )
        os.close(program_end)
        self.text = ""
        self._seen = 0

    def expect(self, text, seconds=60):
        deadline = time.monotonic() + seconds
        while (place := self.text.find(text, self._seen)) < 0:
            assert time.monotonic() < deadline and self._read(), f"no {text!r} in:\n{self.text}"
        self._seen = place + len(text)

    def type(self, line):
        self.press(f"{line}\n")

    def press(self, keys):
        os.write(self._screen, keys.encode())

    def finish(self):
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        try:
            if select.select([self._screen], [], [], 0.2)[0]:
                self.text += (data := os.read(self._screen, 65536)).decode(errors="replace")
                return bool(data)
        except OSError:
            return False
        return True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)
