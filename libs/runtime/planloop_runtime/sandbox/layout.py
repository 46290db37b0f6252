"""What every kind of sandbox holds, and where."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

ROOT = PurePosixPath("/sandbox")
WORKING_FOLDER = ROOT / "workspace"
JOB_FOLDER = ROOT / "job"
PACKAGES = ROOT / "packages"
HOME = PurePosixPath("/tmp")
MATPLOTLIB_FOLDER = HOME / "matplotlib"
VARIABLES = {
    "HOME": str(HOME),
    "USER": "sandbox",
    "LANG": "C.UTF-8",
    "PYTHONUTF8": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "MPLBACKEND": "Agg",
    "MPLCONFIGDIR": str(MATPLOTLIB_FOLDER),
    # Each further thread reserves memory that counts against the step's limit.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Mounts:
    """Host paths, by where the sandbox sees them."""

    read_only: Mapping[PurePosixPath, Path] = field(default_factory=dict)
    writable: Mapping[PurePosixPath, Path] = field(default_factory=dict)
    packages: Mapping[str, Path] = field(default_factory=dict)
    """Folders to import, by their dotted names."""

    def in_order(self) -> list[tuple[PurePosixPath, Path, bool]]:
        """Each with whether it is writable, and after any that it lies in."""
        packages = {PACKAGES.joinpath(*name.split(".")): folder for name, folder in self.packages.items()}
        every = {**packages, **self.read_only, **self.writable}
        return [(inside, every[inside], inside in self.writable) for inside in sorted(every)]
