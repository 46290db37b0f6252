"""A virtual environment for the peers, whose packages are none of planloop's."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from scripts._install import find_uv


def environment(folder: Path, packages: Sequence[str]) -> Path:
    """Returns its Python."""
    python, uv = folder / "bin" / "python", find_uv()
    subprocess.run([uv, "venv", "-q", "--allow-existing", "--python", sys.executable, folder], check=True)
    if packages:
        subprocess.run([uv, "pip", "install", "-q", "--no-config", "--python", python, *packages], check=True)
    return python
