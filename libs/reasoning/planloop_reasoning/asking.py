"""How the methods reach a model, and what they give back."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from planloop_contracts.inference import Role

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    prompt: str
    """The name of a prompt, whose wording is the caller's."""
    blanks: Mapping[str, str]
    max_tokens: int
    examples: tuple[tuple[str, str], ...] = ()
    """Questions with their replies, shown after the prompt's own."""
    role: Role = "execute"
    sample: int = 0
    """0 is the model's likeliest reply, and each other number is a draw of its own."""
    thinking_tokens: int = 0
    escalated: bool = False
    """It goes to the stronger model."""
    schema: dict[str, Any] | None = None
    stop: tuple[str, ...] = ()
    cut_short: Callable[[str], object] | None = None
    """Sees the reply as it grows, and ends it by returning something true."""


@dataclass(frozen=True)
class Response:
    text: str = ""
    tokens: int = 0
    truncated: bool = False
    value: Any = None
    """The reply as JSON, if the request had a schema and the reply satisfies it."""


Ask = Callable[[Request], Awaitable[Response]]
Log = Callable[[str], None]


@dataclass(frozen=True)
class Attempt:
    method: str
    answer: str | None = None
    steps: list[str] = field(default_factory=list)
    doubt: str | None = None
    """Why the answer needs a second opinion."""
    fault: str | None = None
    """Why it cannot be the answer."""


class TokenBudget:
    """An `ask` that lets the model write so many tokens in all. Calls made at once cannot overdraw it."""

    def __init__(self, ask: Ask, tokens: int) -> None:
        self._ask = ask
        self._promised = 0
        self._settled = asyncio.Condition()
        self.left = tokens

    @property
    def spent(self) -> bool:
        return self.left <= 0

    async def __call__(self, request: Request) -> Response:
        async with self._settled:
            await self._settled.wait_for(lambda: not self._promised or request.max_tokens <= self.left - self._promised)
            if self.spent:
                return Response(truncated=True)
            allowed = min(request.max_tokens, self.left)
            self._promised += allowed
        try:
            response = await self._ask(replace(request, max_tokens=allowed))
            self.left -= max(1, response.tokens)
            return response
        finally:
            self._promised -= allowed
            async with self._settled:
                self._settled.notify_all()


async def together(calls: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Runs them at once. The first error cancels the others, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(call) for call in calls]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
