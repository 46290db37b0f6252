"""In a sandbox with no network, passes connections to a loopback port on to the egress proxy's socket.

It returns once it listens. It imports nothing of planloop's, since an image's own Python runs it.
"""

import os
import socket
import sys
import threading
from contextlib import suppress


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def main(port: str, path: str) -> None:
    if sys.platform == "win32":
        return
    listener = socket.create_server(("127.0.0.1", int(port)))
    if os.fork():
        return
    while True:
        client, _ = listener.accept()
        proxy = socket.socket(socket.AF_UNIX)
        proxy.connect(path)
        for ends in ((client, proxy), (proxy, client)):
            threading.Thread(target=_pump, args=ends, daemon=True).start()
        del client, proxy, ends


if __name__ == "__main__":
    main(*sys.argv[1:])
