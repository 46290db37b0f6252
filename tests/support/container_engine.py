"""A stand-in for `docker`, which runs planloop's `run` command under bubblewrap. It refuses what it does not know."""

import argparse
import csv
import os
import shutil
import signal
import sys
from pathlib import Path

_IGNORED = "pull hostname log-driver security-opt name user memory-swap pids-limit cpus shm-size cap-drop"


def run(arguments):
    import resource

    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in ("rm", "interactive", "read-only"):
        parser.add_argument(f"--{flag}", action="store_true", required=True)
    for flag in (*_IGNORED.split(), "env", "mount", "tmpfs", "ulimit", "workdir", "entrypoint", "memory"):
        parser.add_argument(f"--{flag}", action="append", default=[])
    parser.add_argument("--network", choices=["none"], required=True)
    parser.add_argument("image")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args(arguments)

    command = [shutil.which("bwrap"), "--unshare-all", "--dev", "/dev", "--proc", "/proc"]
    for place in given.tmpfs:
        command += ["--tmpfs", place.partition(":")[0]]
    for folder in ("/usr", "/bin", "/lib", "/lib64", sys.base_prefix):
        command += ["--ro-bind-try", folder, folder]
    for fields in csv.reader(given.mount):
        mount = dict(field.partition("=")[::2] for field in fields)
        command += ["--ro-bind" if "readonly" in mount else "--bind", mount["source"], mount["target"]]
    kinds = {"cpu": resource.RLIMIT_CPU, "fsize": resource.RLIMIT_FSIZE, "core": resource.RLIMIT_CORE}
    for name, _, amounts in (limit.partition("=") for limit in given.ulimit):
        resource.setrlimit(kinds[name], tuple(map(int, amounts.split(":"))))
    resource.setrlimit(resource.RLIMIT_DATA, (int(given.memory[0].removesuffix("m")) << 20,) * 2)
    variables = dict(variable.split("=", 1) for variable in given.env)
    variables["PATH"] = f"{Path(sys.base_prefix, 'bin')}:/usr/bin:/bin"
    command += ["--remount-ro", "/", "--chdir", *given.workdir, "--die-with-parent", *given.entrypoint, *given.command]
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execve(command[0], command, variables)


if __name__ == "__main__" and sys.argv[1] == "run":
    run(sys.argv[2:])
