"""The first machine's side: it makes tokens and logins, and gives a login to each machine that shows a token."""

import asyncio
import logging
import re
import secrets
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from nats.aio.msg import Msg
from pydantic import ValidationError

from planloop._cluster.join_token import NEW_TOKEN, Admission, Application, JoinToken
from planloop._cluster.logins import ROLES, Login, changing_logins
from planloop._stack.access import HOST, USER
from planloop._stack.control import stack_info
from planloop._stack.layout import Layout
from planloop_contracts import subjects
from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.rights import Role
from planloop_runtime.bus.address import nats_address
from planloop_runtime.bus.connection import connect
from planloop_runtime.settings import Settings, host_and_port

log = logging.getLogger(__name__)
_RELOAD_TRIES = 50


def make_token(settings: Settings, role: Role, hours: float) -> JoinToken:
    if not settings.listen:
        raise PlanloopError("bad_settings", "no other machine can reach this one; run `planloop up --listen ADDRESS`")
    expires = datetime.now(UTC) + timedelta(hours=hours)
    url = add_login(settings, f"token-{secrets.token_hex(4)}", Login(role=role, expires=expires))
    authority = ssl.PEM_cert_to_DER_cert(Layout(settings.home).authority.read_text(encoding="ascii"))
    return JoinToken(url=url.partition("?")[0], role=role, expires=expires, authority=authority)


def add_login(settings: Settings, name: str, login: Login) -> str:
    """Returns its address, once that works."""
    layout = Layout(settings.home)
    if settings.nats_url or settings.join_url or not (info := stack_info(settings)):
        raise PlanloopError("bad_settings", "logins are made on the first machine, while its stack runs: `planloop up`")
    port, authority = urlsplit(info.nats_url).port or 0, layout.authority if info.nats_url.startswith("tls") else None
    if settings.listen and not authority:
        raise PlanloopError("bad_settings", "the stack started before `listen` was set; run `planloop down`, then `up`")
    with changing_logins(layout) as logins:
        if name in (*logins, *ROLES, USER):
            raise PlanloopError("bad_input", f"the name {name} is taken; see `planloop cluster list`")
        logins[name] = login
    if not login.has_expired:
        asyncio.run(await_login(nats_address(name, login.password, HOST, port, authority)))
    host = host_and_port(settings.listen)[0] if settings.listen else HOST
    return nats_address(name, login.password, host, port, authority)


async def await_login(url: str) -> None:
    """NATS takes a moment to read its users again, and meanwhile drops whoever is logging in."""
    for tries_left in reversed(range(_RELOAD_TRIES)):
        try:
            await (await connect(url, "planloop-login")).close()
            return
        except PlanloopError:
            if not tries_left:
                raise
            await asyncio.sleep(0.1)


async def admit_forever(layout: Layout, owners_url: str) -> None:
    bus = await connect(owners_url, "admission")

    async def consider(message: Msg) -> None:
        with suppress(ValidationError):
            node = Application.model_validate_json(message.data).node
            # NATS lets each token send on its own subject alone.
            await bus.reply(message, _admit(layout, message.subject.rpartition(".")[2], node))

    try:
        await bus.client.subscribe(subjects.admission("*"), cb=consider)
        await asyncio.Event().wait()
    finally:
        await bus.close()


def _admit(layout: Layout, token_user: str, node: str) -> Admission | Problem:
    with changing_logins(layout) as logins:
        if not ((token := logins.get(token_user)) and token.expires):
            return Problem(code="bad_token", message=f"the token has expired. {NEW_TOKEN}")
        name = f"{re.sub(r'[^A-Za-z0-9_-]', '-', node)[:40]}-{secrets.token_hex(3)}"
        logins[name] = Login(role=token.role, node=node)
    log.info("admitted %s as %s", name, token.role)
    return Admission(user=name, password=logins[name].password)
