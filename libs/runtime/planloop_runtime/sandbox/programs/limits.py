"""The limits that a program puts on itself before it reads its job. Nothing that it runs can lift them."""

import os
import re
import sys
from contextlib import suppress

OUT_OF_MEMORY = 201
OUT_OF_SPACE = 202


def restrict() -> None:
    """The arguments are memory, a file's size, CPU seconds, processes (0 outside a sandbox), and the cores to use.

    In a container there are none, since its engine sets the limits.
    """
    given = list(map(int, sys.argv[1:]))
    del sys.argv[1:]
    if given and sys.platform == "linux":
        import resource

        memory_bytes, file_bytes, cpu_seconds, processes, *cores = given
        # Unlike RLIMIT_AS, RLIMIT_DATA leaves out address space that is only reserved.
        limits = {resource.RLIMIT_DATA: memory_bytes, resource.RLIMIT_FSIZE: file_bytes, resource.RLIMIT_CORE: 0}
        # Before 5.14 the kernel counts all of the user's processes, not just the sandbox's.
        if processes and [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [5, 14]:
            limits[resource.RLIMIT_NPROC] = processes
        for kind, amount in limits.items():
            with suppress(ValueError):  # The host's own limit is lower still.
                resource.setrlimit(kind, (amount, amount))
        with suppress(ValueError):  # The soft limit's signal tells this cause from others.
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds + 1))
        if cores:
            os.sched_setaffinity(0, cores)
