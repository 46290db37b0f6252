"""The anythingllm backend: each call is a chat of its own in one workspace."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import quote
from uuid import uuid4

from planloop_contracts.base import Message
from planloop_contracts.inference import Completion, Generation, ModelInfo
from planloop_executor.backends.anythingllm.reply import read_reply
from planloop_executor.backends.describe import describe_model
from planloop_executor.backends.remote.backend import RemoteBackend
from planloop_executor.backends.remote.messages import chat_messages
from planloop_executor.backends.remote.server import ServiceTraits
from planloop_runtime.executor_config import ExecutorConfig

DEFAULT_CONTEXT_TOKENS = 4096
_MESSAGE_SHARE = 0.7
"""AnythingLLM may silently cut the middle out of a message that takes more of the window than this."""
_LIKELY_TOKEN = re.compile(r"[A-Za-z]{1,6}|[0-9]{1,3}|[ \t]{2,8}|[^ ]")

_TRAITS = ServiceTraits(
    url_hint="usually ends in :3001",
    url_surplus="/api|/api/v1",
    overflow_remedy="give it less text, or raise the window in AnythingLLM and the executor's `context_tokens`",
)


class _Workspace(Message):
    slug: str


class _Workspaces(Message):
    workspaces: list[_Workspace]


class AnythingLLMBackend(RemoteBackend):
    def __init__(self, config: ExecutorConfig) -> None:
        super().__init__(config, _TRAITS)
        self._slug = config.model or ""
        self._message_tokens = int((config.context_tokens or DEFAULT_CONTEXT_TOKENS) * _MESSAGE_SHARE)
        self._models = [describe_model(config, self._slug, self._message_tokens)]

    async def _list_models(self) -> list[ModelInfo]:
        slugs = [space.slug for space in (await self._server.fetch(_Workspaces, "api/v1/workspaces")).workspaces]
        if self._slug not in slugs:
            remedy = "create it, or set the executor's `model` to another's slug"
            known = f"it has {', '.join(slugs) or 'none'}"
            raise self._server.failure("no_model", f"has no workspace {self._slug}", known, remedy)
        return self._models

    async def _reply(self, model: str, generation: Generation) -> AsyncGenerator[str | Completion]:
        message = _transcript(generation)
        if (tokens := len(_LIKELY_TOKEN.findall(message))) > self._message_tokens:
            raise self._server.overflow(f"would cut a prompt of about {tokens} tokens")
        # The default mode may start the workspace's agent, and calls with no session share one history.
        body = {"message": message, "mode": "chat", "sessionId": f"planloop-{uuid4().hex}"}
        async with (
            self._server.stream(f"api/v1/workspace/{quote(model, safe='')}/stream-chat", body) as response,
            aclosing(read_reply(self._server, response, model, generation)) as pieces,
        ):
            async for piece in pieces:
                yield piece


def _transcript(generation: Generation) -> str:
    """It always opens with a role, since `@agent` or a slash command at the start would run the agent."""
    messages = chat_messages(generation, spell_schema=True)
    return "\n\n".join(f"{message['role'].title()}:\n{message['content']}" for message in messages)
