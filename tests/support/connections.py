"""Records where a stack's processes try to connect, and meanwhile admits only loopback."""

import os
from contextlib import contextmanager
from pathlib import Path

_LOG = "connections.log"


def recorder_variables(home):
    paths = filter(None, [str(Path(__file__).with_name("recorder")), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(paths), "CONNECTIONS_LOG": str(home / _LOG)}


@contextmanager
def recorded_connections(stack):
    """Yields a set, which afterwards holds each host and port."""
    (log := stack.home / _LOG).touch()
    attempted = set()
    try:
        yield attempted
        attempted.update(tuple(line.split()) for line in log.read_text().splitlines())
    finally:
        log.unlink()
