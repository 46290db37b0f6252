"""The two places that nats-server is fetched from. Each returns the program, unpacked in a scratch folder."""

import hashlib
import io
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path

import httpx

from planloop_contracts.base import PlanloopError

RELEASE = "v2.10.22"
RELEASES_URL = "https://github.com/nats-io/nats-server/releases/download"
CHECKSUMS = {
    "linux-amd64": "db0b3ccbe4cbdd3872ae7486ec4f6b0f85824632a0789f4da2e0a8518390483e",
    "linux-arm64": "b4da77b2b194dc5fcf13a1df0dad59ba7e87ae4423f254c50534015b7c8a2369",
    "darwin-amd64": "e99eb01a886b5de05972445e362e48cf8ad10b45e4cd5a5592475b184f8f81c9",
    "darwin-arm64": "93ce74f61a49d8fa9dfbf420e5a844e25309e429c5c8e27b54b3283d0712fcff",
}


def from_debian(scratch: Path) -> Path:
    """Needs no root, installs nothing on the system and starts no service."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise PlanloopError("install_failed", "this system has no apt-get")
    if _run(scratch, "apt-get", "download", "nats-server").returncode:
        _check(_run(scratch, *apt_with_own_lists(scratch), "download", "nats-server"))
    _check(_run(scratch, "dpkg-deb", "--extract", str(next(scratch.glob("nats-server_*.deb"))), "debian"))
    return next((scratch / "debian").glob("usr/*bin/nats-server"))


def apt_with_own_lists(scratch: Path) -> tuple[str, ...]:
    """The command. The system's package lists can be empty or stale, and only root may refresh those."""
    (scratch / "lists" / "partial").mkdir(parents=True)
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
    (scratch / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    options = (f"Dir::State::Lists={scratch / 'lists'}", f"Dir::Cache={scratch}", "Acquire::Languages=none")
    apt = ("apt-get", "-c", str(scratch / "apt.conf"), *(f"-o{option}" for option in options))
    # One broken source fails the update, though the others may have the package.
    _run(scratch, *apt, "update")
    return apt


def from_release(scratch: Path) -> Path:
    machine = platform.machine().lower()
    target = f"{platform.system().lower()}-{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(machine, machine) }"
    if target not in CHECKSUMS:
        raise PlanloopError("install_failed", f"no release is pinned for {target}")
    name = f"nats-server-{RELEASE}-{target}"
    url = f"{RELEASES_URL}/{RELEASE}/{name}.tar.gz"
    try:
        archive = httpx.get(url, follow_redirects=True, timeout=30).raise_for_status().content
    except httpx.HTTPError as error:
        raise PlanloopError("install_failed", f"cannot download {url}: {error}") from None
    if hashlib.sha256(archive).hexdigest() != CHECKSUMS[target]:
        raise PlanloopError("install_failed", f"{url} does not match its pinned checksum")
    program = scratch / name
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        member = files.extractfile(f"{name}/nats-server")
        assert member is not None
        program.write_bytes(member.read())
    program.chmod(0o755)
    return program


def _run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
    )


def _check(result: subprocess.CompletedProcess[str]) -> None:
    if result.returncode:
        raise PlanloopError("install_failed", f"{result.args[0]} failed: {result.stderr.strip()[-300:]}")
