"""Sets up .venv for scripts/run (`run`) or scripts/test (`test`). It needs only the standard library."""

import fcntl
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
UV_PIN = "uv==0.13.15"
OLDEST_UV = (0, 7)


def main(purpose: str) -> None:
    with Path(__file__).open("rb") as lock:
        # Of two scripts started at once, the second waits here, and then finds nothing to install.
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(f"Setting up {VENV}", flush=True)
        if not any(VENV.glob("lib/*/site-packages/llama_cpp")):
            require_compiler()
            print("The first set-up compiles llama.cpp, which takes minutes. Later runs start at once.", flush=True)
        if not PYTHON.exists():
            run(sys.executable, "-m", "venv", "--clear", "--without-pip", VENV)
        install_packages(purpose)
        # Where PYTHONDONTWRITEBYTECODE is set, every process would otherwise compile these again at each start.
        run(PYTHON, "-m", "compileall", "-q", "client", "contracts", "libs", "services")
        for ready in {"run", purpose}:
            (VENV / f"ready-{ready}").write_bytes(bytes(ROOT))


def install_packages(purpose: str) -> None:
    extras, groups = ("llamacpp,qnn,smolagents", ["--group", "dev"]) if purpose == "test" else ("llamacpp", [])
    # Named on uv's command line, planloop would be reinstalled every time, under the feet of a running script.
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as wanted:
        print(f"--editable .[{extras}]", file=wanted, flush=True)
        packages = ["--requirements", wanted.name, "--constraints", "constraints.txt", *groups]
        run(find_uv(), "pip", "install", "--compile-bytecode", "--python", PYTHON, *packages, env=build_environment())


def require_compiler() -> None:
    if not (os.environ.get("CXX") or any(map(shutil.which, ("c++", "g++", "clang++")))):
        sys.exit(
            "No C++ compiler was found, and llama.cpp needs one. Install it, then run this again:\n"
            "  Debian, Ubuntu: apt-get install g++\n  Fedora: dnf install gcc-c++\n  macOS: xcode-select --install"
        )


def find_uv() -> str | Path:
    if on_path := shutil.which("uv"):
        answer = subprocess.run([on_path, "--version"], capture_output=True, text=True, check=False).stdout
        if tuple(map(int, re.findall(r"\d+", answer)[:2])) >= OLDEST_UV:
            return on_path
    private = VENV / "uv"
    if not (private / "bin" / "uv").exists():
        print("Fetching uv", flush=True)
        with tempfile.TemporaryDirectory(dir=VENV) as scratch:
            options = ("--quiet", "--disable-pip-version-check", "--only-binary=:all:", f"--target={scratch}/uv")
            env = {**os.environ, "PIP_ROOT_USER_ACTION": "ignore", "PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0"}
            run(python_with_pip(Path(scratch)), "-m", "pip", "install", *options, UV_PIN, env=env)
            Path(scratch, "uv").rename(private)
    return private / "bin" / "uv"


def python_with_pip(scratch: Path) -> str | Path:
    if find_spec("pip"):
        return sys.executable
    if not find_spec("ensurepip"):
        sys.exit("This Python has no pip. Install it (Debian, Ubuntu: apt-get install python3-venv), or install uv.")
    run(sys.executable, "-m", "venv", scratch / "pip")
    return scratch / "pip" / "bin" / "python"


def build_environment() -> dict[str, str]:
    """Leaves out of llama.cpp what planloop never loads. The user's own CMAKE_ARGS come last, and so win."""
    lean = ["-DLLAVA_BUILD=OFF", f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={ROOT / 'scripts' / '_lean_llama.cmake'}"]
    return {
        "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count() or 1),
        **os.environ,
        "CMAKE_ARGS": f"{shlex.join(lean)} {os.environ.get('CMAKE_ARGS', '')}",
    }


def run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    if subprocess.run(command, cwd=ROOT, env=env, check=False).returncode:
        sys.exit("The set-up failed, for the reason above. Run this again once that is fixed.")


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except KeyboardInterrupt:
        sys.exit(130)
