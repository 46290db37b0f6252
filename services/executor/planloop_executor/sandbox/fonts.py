"""matplotlib's list of fonts, made once and lent read-only, so that no step makes it again or changes it."""

import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path, PurePosixPath

from planloop_runtime.sandbox.layout import MATPLOTLIB_FOLDER, Mounts
from planloop_runtime.sandbox.process import start
from planloop_runtime.settings import Settings


async def font_list(settings: Settings) -> dict[PurePosixPath, Path]:
    """Mounts that put the list where matplotlib looks for it."""
    folder = settings.cache / "matplotlib" / version("matplotlib")
    if not any(folder.glob("*.json")):
        with suppress(OSError):  # With no cache to write to, each chart only takes longer.
            folder.mkdir(parents=True, exist_ok=True)
            await _make(folder, settings)
    return {MATPLOTLIB_FOLDER / path.name: path for path in folder.glob("*.json")}


async def _make(folder: Path, settings: Settings) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as draft:
        mounts = Mounts(writable={MATPLOTLIB_FOLDER: Path(draft)})
        async with start("fonts", settings, mounts, file_bytes=settings.max_workspace_bytes) as program:
            status, _ = await program.wait()
        if status == 0:
            for path in Path(draft).glob("*.json"):
                path.replace(folder / path.name)
