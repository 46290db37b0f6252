"""The body of a chat request, in the form that a server accepts."""

from dataclasses import dataclass, replace
from typing import Any, Self

from planloop_contracts.inference import Generation

_OPTIONAL: dict[str, Any] = {
    "chat_template_kwargs": {"enable_thinking": False},
    "stream_options": {"include_usage": True},
}


@dataclass(frozen=True)
class Dialect:
    token_cap: str = "max_tokens"
    optional: tuple[str, ...] = tuple(_OPTIONAL)

    def body(self, model: str, generation: Generation) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": model,
            "messages": [{"role": message.role, "content": message.content} for message in generation.messages],
            "stream": True,
            "temperature": generation.temperature,
            self.token_cap: generation.max_tokens,
            **{name: _OPTIONAL[name] for name in self.optional},
        }
        if generation.seed is not None:
            body["seed"] = generation.seed
        if generation.stop:
            body["stop"] = generation.stop
        if generation.json_schema is not None:
            schema = {"name": "reply", "schema": generation.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def after_refusal(self, complaint: str) -> Self | None:
        """The next form to try, if one is left."""
        if self.token_cap == "max_tokens" and "max_completion_tokens" in complaint:
            return replace(self, token_cap="max_completion_tokens")
        if not self.optional:
            return None
        unnamed = tuple(name for name in self.optional if name not in complaint)
        return replace(self, optional=() if unnamed == self.optional else unnamed)
