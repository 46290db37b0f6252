"""The tokens of the HTTP API, by their digests."""

from planloop_contracts.tokens import PutToken, Token
from planloop_ledger.store import damage
from planloop_ledger.store.database import Pool


async def put(pool: Pool, request: PutToken) -> bool:
    """False if another token has the name."""
    stored = await pool.fetchval(
        """INSERT INTO tokens VALUES ($1, $2, $3)
           ON CONFLICT (name) DO UPDATE SET digest = $2, token = $3 WHERE $4 OR tokens.digest = $2 RETURNING true""",
        *(request.token.name, request.digest, request.token.model_dump_json(), request.replace),
    )
    return bool(stored)


async def find(pool: Pool, digest: str | None) -> list[Token]:
    rows = await pool.fetch("SELECT name, token FROM tokens WHERE digest = coalesce($1, digest) ORDER BY name", digest)
    return damage.readable(rows, lambda row: Token.model_validate_json(row["token"]), lambda row: _named(row["name"]))


async def delete(pool: Pool, name: str) -> None:
    await pool.execute("DELETE FROM tokens WHERE name = $1", name)
    damage.forget(_named(name))


def _named(name: str) -> str:
    return f"the token {name}"
