"""The tokens of the HTTP API."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Named, Nothing
from planloop_contracts.tokens import FIND_TOKENS, PUT_TOKEN, REVOKE_TOKEN, PutToken, Token, TokenList, TokenQuery
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.store import tokens

routes = Routes()


@routes.answer(PUT_TOKEN)
async def put_token(ledger: Ledger, request: PutToken) -> Token:
    if not await tokens.put(ledger.pool, request):
        raise PlanloopError("in_use", f"name: there is a token {request.token.name} already")
    return request.token


@routes.answer(FIND_TOKENS)
async def find_tokens(ledger: Ledger, query: TokenQuery) -> TokenList:
    return TokenList(tokens=await tokens.find(ledger.pool, query.digest))


@routes.answer(REVOKE_TOKEN)
async def revoke_token(ledger: Ledger, request: Named) -> Nothing:
    await tokens.delete(ledger.pool, request.name)
    return Nothing()
