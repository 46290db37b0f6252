"""How another process on this node finds the tools executor's egress proxy."""

import json
from pathlib import Path
from urllib.parse import quote

from planloop_contracts.base import PlanloopError
from planloop_runtime.disk import write_private


def publish_proxy(home: Path, port: int, key: str) -> None:
    write_private(home / "egress.json", json.dumps({"port": port, "key": key}))


def proxy_url(home: Path, task_id: str, step_id: str) -> str:
    """Its user name tells the proxy whom to log."""
    try:
        proxy = json.loads((home / "egress.json").read_bytes())
    except FileNotFoundError:
        raise PlanloopError("no_proxy", "the egress proxy needs a tools executor on this node, in this home") from None
    return f"http://{quote(f'{task_id}/{step_id}', safe='')}:{proxy['key']}@127.0.0.1:{proxy['port']}"
