"""Reads a chat reply, streamed or whole."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx
from httpx_sse import EventSource
from pydantic import ValidationError

from planloop_contracts.base import Message
from planloop_contracts.inference import Completion
from planloop_executor.backends.openai.server import Server


class _Part(Message):
    type: str = "text"
    text: str = ""


class _Content(Message):
    content: str | list[_Part] | None = None
    reasoning: Any = None
    reasoning_content: Any = None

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


class ReplyReader:
    def __init__(self, server: Server, model: str, max_tokens: int) -> None:
        self._server = server
        self._model = model
        self._max_tokens = max_tokens
        self._usage = _Usage()
        self._finish_reason: str | None = None
        self._answered = self._reasoned = False

    async def read(self, response: httpx.Response) -> AsyncGenerator[str | Completion]:
        async with aclosing(_documents(response)) as documents:
            async for document in documents:
                if document == "[DONE]":
                    self._finish_reason = self._finish_reason or "stop"
                    break
                if text := self._take(document):
                    yield text
        yield self._completion()

    def _take(self, document: str) -> str:
        try:
            chunk = _Chunk.model_validate_json(document)
        except ValidationError:
            remedy = "check the executor's `url`, which usually ends in /v1"
            raise self._server.failure("model_error", "sent no chat completion", document, remedy) from None
        if chunk.error or chunk.object == "error":
            raise self._server.refusal(200, document)
        self._usage = chunk.usage or self._usage
        choice = chunk.choices[0] if chunk.choices else _Choice()
        content = choice.delta or choice.message or _Content()
        self._finish_reason = choice.finish_reason or self._finish_reason
        self._reasoned |= bool(content.reasoning or content.reasoning_content)
        self._answered |= bool(content.text.strip())
        return content.text

    def _completion(self) -> Completion:
        failure, reason = self._server.failure, self._finish_reason
        if reason in (None, "error", "abort"):
            raise failure("model_unavailable", "broke off its reply")
        if reason == "content_filter":
            raise failure("model_error", "withheld its reply", reason)
        if not self._answered and self._reasoned and reason == "length":
            what = f"let {self._model} spend all {self._max_tokens} tokens on reasoning"
            raise failure("model_error", what, remedy="turn thinking off in the server, or use an instruct model")
        if not self._answered:
            raise failure("model_unavailable", "sent an empty reply")
        return Completion(
            model=self._model,
            finish_reason="length" if reason == "length" else "stop",
            prompt_tokens=self._usage.prompt_tokens or 0,
            reply_tokens=self._usage.completion_tokens or 0,
        )


async def _documents(response: httpx.Response) -> AsyncGenerator[str]:
    if "text/event-stream" in response.headers.get("content-type", ""):
        async for event in EventSource(response).aiter_sse():
            if data := event.data.strip():
                yield data
        return
    await response.aread()
    if body := response.text.strip():
        yield body
    yield "[DONE]"
