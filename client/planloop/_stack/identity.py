"""Notes in the home which names are this node's."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from planloop._stack.layout import Layout
from planloop_runtime.node_names import keep_names
from planloop_runtime.settings import Settings

_ADMITTED = re.compile(r"(.+)-[0-9a-f]{6}")
"""The login that a token is traded for begins with the name that its node had then."""


def keep_name(settings: Settings) -> None:
    """A home that cannot be written to goes by the host name."""
    login = urlsplit((settings.nats_url or settings.join_url or "").partition(",")[0]).username
    admitted = _ADMITTED.fullmatch(login or "")
    with suppress(OSError):
        keep_names(settings.home, [settings.node, *(admitted.groups() if admitted else ())])


def adopt_names(settings: Settings, dsn: str) -> None:
    """Adds the names that this home's own folders have in its ledger: after a restore, or if it has kept none yet."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from planloop._cluster.logins import read_logins
    from planloop._stack.backups import ledger_upkeep

    # The SDK comes here from inside an event loop.
    with ThreadPoolExecutor(1) as thread:
        names, ran_steps = thread.submit(asyncio.run, ledger_upkeep().node_names(dsn)).result()
    layout = Layout(settings.home)
    if layout.authority.exists():
        # Other machines were let in, and some of the folders may be theirs.
        others = {found[1] for login in read_logins(layout) if (found := _ADMITTED.fullmatch(login))}
        names = {name for name in names & ran_steps if name[:40] not in others}
    keep_names(settings.home, [settings.node, *sorted(names)])
