"""The body of a chat request, in the form that a server accepts."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

from planloop_contracts.inference import Generation
from planloop_executor.backends.openai.profiles import Profile, SchemaForm
from planloop_executor.backends.remote.messages import chat_messages, thinking_allowed

_ABOUT_SCHEMA = re.compile(r"response_format|json[_ ]schema|structured output", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """A profile, less what one model has refused."""

    profile: Profile
    token_cap: str
    dropped: frozenset[str] = frozenset()
    refused_forms: int = 0

    def body(self, model: str, generation: Generation) -> dict[str, Any]:
        form = self.profile.schema_forms[self.refused_forms]
        spell_schema = self.profile.may_ignore_schema or form in ("json_object", "prompt")
        thinking = thinking_allowed(generation)
        body: dict[str, Any] = {
            "model": model,
            "messages": chat_messages(generation, spell_schema=spell_schema),
            "stream": True,
            "temperature": generation.temperature,
            "seed": generation.seed,
            "stop": generation.stop or None,
            "response_format": _response_format(form, generation.json_schema),
            self.token_cap: generation.max_tokens + thinking,
            **self.profile.extras,
            **(self.profile.thinking if thinking else {}),
        }
        return {name: value for name, value in body.items() if value is not None and name not in self.dropped}

    def after_refusal(self, complaint: str, generation: Generation) -> Self | None:
        """The next form to try, if one is left."""
        if self.token_cap == "max_tokens" and "max_completion_tokens" in complaint:
            return replace(self, token_cap="max_completion_tokens")
        forms_left = self.refused_forms + 1 < len(self.profile.schema_forms)
        if generation.json_schema is not None and forms_left and _ABOUT_SCHEMA.search(complaint):
            return replace(self, refused_forms=self.refused_forms + 1)
        named = {name for name in (*self.profile.extras, *self.profile.refusable) if name in complaint.lower()}
        suspects = named - self.dropped or self.profile.extras.keys() - self.dropped
        return replace(self, dropped=self.dropped | suspects) if suspects else None

    def for_next_call(self) -> Self:
        """A form that was refused for one schema may suit the next."""
        return replace(self, refused_forms=0)


def _response_format(form: SchemaForm, schema: dict[str, Any] | None) -> dict[str, Any] | None:
    if schema is None or form == "prompt":
        return None
    if form == "json_object":
        # That mode can write nothing but an object.
        return {"type": "json_object"} if schema.get("type", "object") == "object" else None
    strictness = {"strict": True} if form == "strict" else {}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, **strictness}}
