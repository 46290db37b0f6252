"""Machines as network namespaces on one bridge, all inside a namespace of the benchmark's own."""

import os
import subprocess
import sys

OWN_ADDRESS = "10.77.0.1"
_INSIDE = "PLANLOOP_BENCH_NETWORK"


def _ip(*arguments: str) -> None:
    subprocess.run(["ip", *arguments], check=True)


class Network:
    def __init__(self) -> None:
        """Starts the program again, cut off from the real network. Every process ends with it."""
        if not os.environ.get(_INSIDE):
            if os.geteuid():
                sys.exit("This needs root, and iproute2.")
            apart = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
            # A shell is the namespace's first process, so that something reaps the orphans.
            again = [sys.executable, *sys.orig_argv[1:]]
            command = ["sh", "-c", 'mount -t tmpfs tmpfs /run && "$@"; exit $?', "sh", *again]
            os.execvpe("unshare", [*apart, *command], os.environ | {_INSIDE: "1"})
        self.addresses: dict[str, str] = {}
        _ip("link", "set", "lo", "up")
        _ip("link", "add", "switch", "up", "type", "bridge")
        _ip("address", "add", f"{OWN_ADDRESS}/24", "dev", "switch")

    def add(self, name: str) -> list[str]:
        """Returns the words that run a command on that machine."""
        if name not in self.addresses:
            self.addresses[name] = f"10.77.0.{len(self.addresses) + 2}"
            _ip("netns", "add", name)
            _ip("link", "add", name, "up", "master", "switch", "type", "veth", "peer", "eth0", "netns", name)
            _ip("-n", name, "address", "add", f"{self.addresses[name]}/24", "dev", "eth0")
            for device in ("lo", "eth0"):
                _ip("-n", name, "link", "set", device, "up")
        return ["ip", "netns", "exec", name]

    def cut(self, name: str) -> None:
        """Its packets vanish, and neither end is told."""
        _ip("link", "set", name, "nomaster")

    def heal(self, name: str) -> None:
        _ip("link", "set", name, "master", "switch")
