"""Takes on the limits, and becomes the shell that runs a step's command."""

import os
import signal
import sys

from planloop_runtime.sandbox.programs.limits import restrict

COMMAND = ("/bin/sh", "/sandbox/job/command")

if sys.platform != "win32" and __name__ == "__main__":
    restrict()
    # Python ignores these, and so would every program that it starts.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(COMMAND[0], COMMAND)
