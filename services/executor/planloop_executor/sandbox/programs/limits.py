"""The limits that a program puts on itself before it reads its job. Nothing that it runs can lift them."""

import os
import re
import sys
from contextlib import suppress

MAX_PROCESSES = 256
OUT_OF_MEMORY = 201
OUT_OF_SPACE = 202


def restrict() -> None:
    """Takes the limits from the program's arguments: memory, the size of a file, and whether this is a sandbox."""
    memory_bytes, file_bytes, sandboxed = map(int, sys.argv[1:])
    del sys.argv[1:]
    if sys.platform == "linux":
        import resource

        # Unlike RLIMIT_AS, RLIMIT_DATA leaves out address space that is only reserved.
        limits = {resource.RLIMIT_DATA: memory_bytes, resource.RLIMIT_FSIZE: file_bytes, resource.RLIMIT_CORE: 0}
        # Before 5.14 the kernel counts all of the user's processes, not just the sandbox's.
        if sandboxed and [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [5, 14]:
            limits[resource.RLIMIT_NPROC] = MAX_PROCESSES
        for kind, amount in limits.items():
            with suppress(ValueError):  # The host's own limit is lower still.
                resource.setrlimit(kind, (amount, amount))
