"""Splits a streamed response into documents, and judges how a reply ended."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

import httpx
from httpx_sse import EventSource

from planloop_contracts.inference import Completion
from planloop_executor.backends.remote.server import Server


def is_event_stream(response: httpx.Response) -> bool:
    return "text/event-stream" in response.headers.get("content-type", "")


async def event_data(response: httpx.Response) -> AsyncIterator[str]:
    async for event in EventSource(response).aiter_sse():
        if data := event.data.strip():
            yield data


async def json_lines(response: httpx.Response) -> AsyncIterator[str]:
    """httpx's own lines also end at characters that a JSON string may hold, such as U+0085."""
    rest = ""
    async for text in response.aiter_text():
        *lines, rest = (rest + text).split("\n")
        for line in filter(str.strip, lines):
            yield line
    if rest.strip():
        yield rest


@dataclass
class ReplyTally:
    server: Server
    model: str
    max_tokens: int
    stops_at_full_window: bool = False
    """The server reports a full context as if the token cap had been reached."""
    answered: bool = False
    reasoned: bool = False

    def add(self, text: str, reasoning: bool = False) -> None:
        self.answered |= bool(text.strip())
        self.reasoned |= reasoning

    def end(self, reason: str | None, prompt_tokens: int = 0, reply_tokens: int = 0) -> Completion:
        """A `reason` of None means that the stream stopped short."""
        failure = self.server.failure
        if reason is None:
            raise failure("model_unavailable", "broke off its reply")
        if self.stops_at_full_window and reason == "length" and 0 < reply_tokens < self.max_tokens:
            raise self.server.overflow(f"cannot fit the prompt of {prompt_tokens} tokens and its reply")
        if not self.answered and self.reasoned and reason == "length":
            what = f"let {self.model} spend all {self.max_tokens} tokens on reasoning"
            raise failure("reasoning_only", what, remedy="turn thinking off in the server, or use an instruct model")
        if not self.answered:
            raise failure("model_unavailable", "sent an empty reply")
        return Completion(
            model=self.model,
            finish_reason="length" if reason == "length" else "stop",
            prompt_tokens=prompt_tokens,
            reply_tokens=reply_tokens,
        )
