"""A join token: where the cluster is, whom to trust there, and a login that expires."""

import base64
import ssl
import zlib
from datetime import UTC, datetime
from typing import Self

from planloop_contracts.base import Id, Message, PlanloopError
from planloop_contracts.fleet import PROTOCOL
from planloop_contracts.rights import Role

_PREFIX = "plj"
NEW_TOKEN = "Get a new one with `planloop cluster token` on the first machine"


class JoinToken(Message):
    url: str
    role: Role
    expires: datetime
    authority: bytes
    """Its certificate, as DER."""

    @property
    def authority_pem(self) -> str:
        return ssl.DER_cert_to_PEM_cert(self.authority)

    def encode(self) -> str:
        packed = base64.urlsafe_b64encode(zlib.compress(self.model_dump_json().encode()))
        return f"{_PREFIX}{PROTOCOL}.{packed.decode().rstrip('=')}"

    @classmethod
    def decode(cls, text: str) -> Self:
        """Terminals and mail break long lines."""
        head, _, packed = "".join(text.split()).strip("'\"").partition(".")
        if (protocol := head.removeprefix(_PREFIX)).isdecimal() and head != protocol and int(protocol) != PROTOCOL:
            older = "this machine" if int(protocol) > PROTOCOL else "the first machine"
            message = f"the token is from a release that cannot work with this one: upgrade planloop on {older}"
            raise PlanloopError("incompatible_version", message)
        try:
            token = cls.model_validate_json(zlib.decompress(base64.urlsafe_b64decode(f"{packed}==")))
        except (ValueError, zlib.error):
            message = f"this is no join token, or only a part of one: a token begins with {_PREFIX}{PROTOCOL}"
            raise PlanloopError("bad_token", f"{message}. {NEW_TOKEN}") from None
        if token.expires <= datetime.now(UTC):
            message = f"the token expired at {token.expires.astimezone():%Y-%m-%d %H:%M}, by this machine's clock"
            raise PlanloopError("bad_token", f"{message}. {NEW_TOKEN}")
        return token


class Application(Message):
    node: Id


class Admission(Message):
    user: str
    password: str
