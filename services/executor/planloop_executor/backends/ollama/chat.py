"""One chat call to Ollama: its request, and its reply."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any

from planloop_contracts.base import Message
from planloop_contracts.inference import Completion, Generation
from planloop_executor.backends.remote.messages import chat_messages, thinking_allowed
from planloop_executor.backends.remote.reply import ReplyTally, json_lines
from planloop_executor.backends.remote.server import Server


@dataclass(frozen=True)
class ChatModel:
    name: str
    context_tokens: int
    enforces_schema: bool
    always_thinks: bool
    billions: float | None = None
    chatml_opening: str | None = None
    can_think: bool = False


class _Said(Message):
    content: str = ""
    thinking: str = ""


class _Line(Message):
    message: _Said = _Said()
    response: str = ""
    """In place of `message`, for a raw prompt."""
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int = 0
    eval_count: int = 0
    error: Any = None


async def chat(server: Server, model: ChatModel, generation: Generation) -> AsyncGenerator[str | Completion]:
    tally = ReplyTally(server, model.name, generation.max_tokens, stops_at_full_window=True)
    line = _Line()
    async with server.stream(
        "api/generate" if model.chatml_opening else "api/chat", _body(model, generation)
    ) as response:
        async for document in json_lines(response):
            line = server.parse(_Line, document)
            if line.error:
                raise server.refusal(200, document)
            tally.add(text := line.message.content or line.response, bool(line.message.thinking))
            if text:
                yield text
    yield tally.end((line.done_reason or "stop") if line.done else None, line.prompt_eval_count, line.eval_count)


def _body(model: ChatModel, generation: Generation) -> dict[str, Any]:
    thinking = thinking_allowed(generation) if model.can_think else 0
    options: dict[str, Any] = {
        "num_ctx": model.context_tokens,
        "num_predict": generation.max_tokens + thinking,
        "temperature": generation.temperature,
    }
    if generation.seed is not None:
        options["seed"] = generation.seed
    if generation.stop:
        options["stop"] = generation.stop
    messages = chat_messages(generation, spell_schema=not model.enforces_schema)
    asked: dict[str, Any] = {"messages": messages}
    if model.chatml_opening:
        turns = (f"<|im_start|>{message['role']}\n{message['content']}<|im_end|>\n" for message in messages)
        asked = {"prompt": "".join(turns) + model.chatml_opening, "raw": True}
    body = {
        "model": model.name,
        **asked,
        "options": options,
        # A model that cannot stop thinking ignores false, and takes only a level.
        "think": ("medium" if thinking else "low") if model.always_thinks else bool(thinking),
        # Otherwise Ollama silently drops what does not fit, before and while it generates.
        "truncate": False,
        "shift": False,
    }
    if model.enforces_schema and generation.json_schema is not None:
        body["format"] = generation.json_schema
    return body
