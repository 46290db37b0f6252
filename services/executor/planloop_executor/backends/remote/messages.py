"""A generation's messages and limits, as servers take them."""

import json

from planloop_contracts.inference import Generation


def thinking_allowed(generation: Generation) -> int:
    """A server would apply stop strings to the thinking too, and so end the reply before it began."""
    return 0 if generation.stop else generation.thinking_tokens


def chat_messages(generation: Generation, *, spell_schema: bool) -> list[dict[str, str]]:
    """A spelled schema goes last, so that the start of the prompt stays the same from call to call."""
    messages = [{"role": message.role, "content": message.content} for message in generation.messages]
    if spell_schema and generation.json_schema is not None:
        schema = json.dumps(generation.json_schema, ensure_ascii=False, separators=(",", ":"))
        request = f"Reply with JSON alone, which must fit this JSON Schema:\n{schema}"
        if messages and messages[-1]["role"] == "user":
            messages[-1]["content"] += f"\n\n{request}"
        else:
            messages.append({"role": "user", "content": request})
    return messages
