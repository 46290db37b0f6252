"""The bubblewrap command line: what a sandbox holds, and whether this machine can make one."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from planloop_contracts.limits import MIB
from planloop_runtime.sandbox.layout import PACKAGES, ROOT, VARIABLES, WORKING_FOLDER, Mounts

_COMMANDS = ROOT / "bin"
# Not the whole of /usr: container images keep applications under /usr/src.
_SOFTWARE = ("bin", "include", "lib", "lib64", "libexec", "share")
_SYSTEM = (
    *(f"{prefix}/{folder}" for prefix in ("/usr", "/usr/local") for folder in _SOFTWARE),
    *("/bin", "/lib", "/lib64", "/nix/store", "/etc/alternatives", "/etc/ld.so.cache"),
    *("/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/ca-certificates"),
)
_ISOLATION = "--unshare-all --unshare-user --cap-drop ALL --new-session --die-with-parent --hostname sandbox"
# Strictest first. Inside a container the kernel may refuse the sysctl behind --disable-userns, or a new /proc.
_PROC = ("--proc", "/proc", "--remount-ro", "/proc")
_PROFILES = (("--disable-userns", *_PROC), _PROC, ())


def sandbox_problem() -> str | None:
    """Why bubblewrap cannot run on this machine, with the remedy; None when it can."""
    probed = _probe()
    return probed if isinstance(probed, str) else None


def python_command(arguments: Sequence[str], mounts: Mounts, tmp_bytes: int, info_fd: int) -> list[str]:
    """Runs Python in a sandbox, and writes JSON with the `child-pid` of its first process to `info_fd`.

    Start it with an empty environment: the code can read that process's from /proc.
    """
    probed = _probe()
    assert not isinstance(probed, str), probed
    return _command([*probed, "--info-fd", str(info_fd)], arguments, mounts, tmp_bytes)


@functools.cache
def _probe() -> tuple[str, ...] | str:
    """The start of a command that works here, or the reason that none does."""
    if not sys.platform.startswith("linux"):
        return "code steps need bubblewrap, which runs only on Linux; run the tools executor on Linux or in WSL 2"
    if (program := shutil.which("bwrap")) is None:
        return "code steps need bubblewrap, and bwrap is not on PATH; install it (apt install bubblewrap) and restart"
    for profile in _PROFILES:
        start = (program, *_ISOLATION.split(), *profile)
        try:
            trial = subprocess.run(
                _command(start, ["-c", "pass"], Mounts(), MIB),
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=30,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"code steps need bubblewrap, and {program} does not run ({error}); reinstall it and restart"
        if trial.returncode == 0:
            return start
    return (
        f"code steps need a sandbox, and bubblewrap cannot make one ({trial.stderr.decode(errors='replace').strip()}); "
        "it needs version 0.7 or later and unprivileged user namespaces: on Ubuntu give bwrap an AppArmor profile with "
        "`userns`, elsewhere raise the sysctl user.max_user_namespaces, in a container allow them in seccomp"
    )


def _command(start: Sequence[str], arguments: Sequence[str], mounts: Mounts, tmp_bytes: int) -> list[str]:
    # The interpreter behind the virtual environment, whose own folder may lie in a checkout.
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    prefix = Path(sys.base_prefix).resolve()
    sites = {ROOT / "site" / str(number): folder for number, folder in enumerate(_site_folders())}
    environment = VARIABLES | {
        "PATH": f"{_COMMANDS}:{python.parent}:/usr/local/bin:/usr/bin:/bin",
        "PYTHONPATH": ":".join(map(str, [PACKAGES, *sites])),
    }
    if prefix != Path("/usr"):
        environment["LD_LIBRARY_PATH"] = str(prefix / "lib")

    command = [*start, "--dev", "/dev", "--dir", str(WORKING_FOLDER)]
    for folder in ("/tmp", "/dev/shm"):
        command += ["--size", str(tmp_bytes), "--tmpfs", folder]
    interpreter = (prefix / "lib", prefix / sys.platlibdir, prefix / "include", prefix / "bin", python)
    for path in dict.fromkeys(map(str, (*_SYSTEM, *interpreter))):
        command += ["--ro-bind-try", path, path]
    command += ["--ro-bind", str(Path(__file__).with_name("hosts")), "/etc/hosts"]
    for name in ("python", "python3"):
        command += ["--symlink", str(python), str(_COMMANDS / name)]
    for inside, outside, writable in replace(mounts, read_only={**sites, **mounts.read_only}).in_order():
        command += ["--bind" if writable else "--ro-bind", str(outside), str(inside)]
    for name, value in environment.items():
        command += ["--setenv", name, value]
    command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(WORKING_FOLDER)]
    return [*command, "--", str(python), "-S", "-P", *arguments]


def _site_folders() -> list[Path]:
    folders = dict.fromkeys(Path(os.path.realpath(entry)) for entry in sys.path)
    return [folder for folder in folders if folder.name in ("site-packages", "dist-packages") and folder.is_dir()]
