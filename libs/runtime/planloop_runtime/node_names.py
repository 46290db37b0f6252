"""The names of this node, kept in the home so that a new host name or a restore changes nothing.

The first is the default of the setting `node`. A folder or schedule that was stored under any of them is this node's.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from planloop_runtime.settings import Settings

FILE = "node"


def stored_names(home: Path) -> list[str]:
    with suppress(OSError):
        return (home / FILE).read_text(encoding="utf-8-sig", errors="replace").split()
    return []


def keep_names(home: Path, names: Iterable[str]) -> None:
    """Adds those that are new."""
    from planloop_runtime.disk import write_private

    stored = stored_names(home)
    if (known := list(dict.fromkeys([*stored, *names]))) != stored:
        write_private(home / FILE, "".join(f"{name}\n" for name in known))


def is_this_node(name: str, settings: "Settings") -> bool:
    return name == settings.node or name in stored_names(settings.home)
