"""Loaded by each Python process of a test's stack. See tests/support/connections.py."""

import os
import sys
from pathlib import Path

LOG = Path(os.environ["CONNECTIONS_LOG"])


def note(event, args):
    if event not in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        return
    address = args if event == "socket.getaddrinfo" else args[1]
    if isinstance(address, tuple) and LOG.exists():
        host = address[0].decode() if isinstance(address[0], bytes) else address[0]
        with LOG.open("a") as log:
            log.write(f"{host} {address[1]}\n")
        if host != "127.0.0.1":
            raise PermissionError(f"this test admits no connection to {host}")


sys.addaudithook(note)
