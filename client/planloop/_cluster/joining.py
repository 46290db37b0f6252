"""Another machine's side: it trades a token for a login, and checks that the cluster is one it can work with."""

import re
import secrets
from urllib.parse import urlsplit

from planloop._cluster.admitting import await_login
from planloop._cluster.join_token import NEW_TOKEN, Admission, Application, JoinToken
from planloop._stack.layout import Layout
from planloop._stack.probes import listen
from planloop_contracts import subjects
from planloop_contracts.base import PlanloopError
from planloop_contracts.rights import Role
from planloop_runtime.bus.address import read_address, with_authority
from planloop_runtime.bus.connection import connect
from planloop_runtime.disk import write_private
from planloop_runtime.settings import Settings

_COMMANDS = {"executor": "join", "operator": "connect"}
_ANSWER_SECONDS = 10


async def enter(given: str, role: Role, settings: Settings) -> str:
    """Takes a token or a NATS address, and returns the address to keep."""
    url = given.strip() if re.match(r"\s*(nats|tls)://", given) else await _redeem(given, role, settings)
    await check_cluster(url)
    return url


async def check_cluster(url: str) -> None:
    for seconds in (0.3, 1, 3):
        if ledgers := [beat for beat in await listen(url, seconds) if beat.is_active_ledger]:
            ledgers[0].require_same_protocol()
            return
    remedy = "Start it (`planloop up` on the first machine), or check this login's role"
    raise PlanloopError("unavailable", f"no ledger answers at {read_address(url).place}. {remedy}")


async def _redeem(given: str, role: Role, settings: Settings) -> str:
    token, layout = JoinToken.decode(given), Layout(settings.home)
    if token.role != role:
        remedy = f"For `{_COMMANDS[role]}`, run `planloop cluster token --role {role}` on the first machine"
        raise PlanloopError("bad_token", f"this token is for `planloop {_COMMANDS[token.role]}`. {remedy}")
    layout.create()
    # Under a name of its own, so that a token that fails leaves an earlier login whole.
    write_private(authority := layout.control / f"ca-{secrets.token_hex(4)}.pem", token.authority_pem)
    try:
        return await _apply(with_authority(token.url, authority), settings.node)
    except BaseException:
        authority.unlink()
        raise


async def _apply(url: str, node: str) -> str:
    user, password = urlsplit(url).username or "", urlsplit(url).password
    try:
        bus = await connect(url, "planloop-join")
    except PlanloopError as error:
        if error.code == "login_refused":
            raise PlanloopError("bad_token", f"the token was revoked, or has expired. {NEW_TOKEN}") from None
        raise
    try:
        admitted = await bus.ask_once(subjects.admission(user), Application(node=node), Admission, _ANSWER_SECONDS)
    finally:
        await bus.close()
    if admitted is None:
        remedy = "Run `planloop up --detach` there, and try again"
        raise PlanloopError("unavailable", f"the first machine's supervisor does not answer. {remedy}")
    await await_login(lasting := url.replace(f"{user}:{password}@", f"{admitted.user}:{admitted.password}@"))
    return lasting
