"""Who may use the HTTP API and the dashboard. The ledger stores only a digest of each token."""

from datetime import datetime
from typing import Literal

from planloop_contracts.base import Id, Message
from planloop_contracts.endpoints import Endpoint, Named, Nothing
from planloop_contracts.files import Digest

OWNER = "owner"
TokenRole = Literal["viewer", "submitter", "admin"]
"""Each may do all that the one before it may."""


class Token(Message):
    name: Id
    role: TokenRole
    created_by: str
    created_at: datetime


class PutToken(Message):
    token: Token
    digest: Digest
    replace: bool = False


class TokenQuery(Message):
    digest: Digest | None = None


class TokenList(Message):
    tokens: list[Token]


PUT_TOKEN = Endpoint("command.put_token", PutToken, Token)
REVOKE_TOKEN = Endpoint("command.revoke_token", Named, Nothing)
FIND_TOKENS = Endpoint("query.tokens", TokenQuery, TokenList)
