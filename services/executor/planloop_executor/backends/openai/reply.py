"""Reads a chat reply, streamed or whole."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx

from planloop_contracts.base import Message
from planloop_contracts.inference import Completion
from planloop_executor.backends.remote.reply import ReplyTally, event_data, is_event_stream
from planloop_executor.backends.remote.server import Server

_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


class _Part(Message):
    type: str = "text"
    text: str = ""


class _Content(Message):
    content: str | list[_Part] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(Message):
    delta: _Content | None = None
    message: _Content | None = None
    finish_reason: str | None = None


class _Usage(Message):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chunk(Message):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    object: str | None = None


async def read_reply(server: Server, response: httpx.Response, tally: ReplyTally) -> AsyncGenerator[str | Completion]:
    usage, reason = _Usage(), None
    async with aclosing(_documents(response)) as documents:
        async for document in documents:
            if document == "[DONE]":
                reason = reason or "stop"
                break
            chunk = server.parse(_Chunk, document)
            if chunk.error or chunk.object == "error":
                raise server.refusal(200, document)
            choice = chunk.choices[0] if chunk.choices else _Choice()
            content = choice.delta or choice.message or _Content()
            usage, reason = chunk.usage or usage, choice.finish_reason or reason
            tally.add(content.text, bool(content.reasoning or content.reasoning_content or content.reasoning_details))
            if content.text:
                yield content.text
    if reason == "content_filter":
        raise server.failure("model_error", "withheld its reply", reason)
    yield tally.end(None if reason in _BROKEN_OFF else reason, usage.prompt_tokens or 0, usage.completion_tokens or 0)


async def _documents(response: httpx.Response) -> AsyncGenerator[str]:
    if is_event_stream(response):
        async for data in event_data(response):
            yield data
        return
    await response.aread()
    if body := response.text.strip():
        yield body
    yield "[DONE]"
