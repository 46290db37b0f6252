"""A model that gives scripted replies, with no server behind it."""

import json

from planloop_planner.turns.checks.parts import parts_prompt
from planloop_runtime.inference.client import DEFAULT_CONTEXT_TOKENS, Model, Reply
from planloop_runtime.inference.profiles import SMALL


class Replies:
    """Each reply is text, a `Reply`, or a value to send as JSON. The last one repeats.

    The planner's question on a goal's parts stands apart: it gets `parts`, and is not among the `calls`. Nor is
    that on whether letters are wanted, which gets `letters`.
    """

    def __init__(self, *replies, context_tokens=DEFAULT_CONTEXT_TOKENS, profile=SMALL, parts="", letters="letters"):
        self._parts, self._letters = parts, letters
        self._replies = replies
        self.calls = []
        self.model = Model(self._send, context_tokens=context_tokens, profile=profile)

    @property
    def questions(self):
        return [call.messages[-1].content for call in self.calls]

    async def _send(self, generation, role, prompt_version, on_text):
        if prompt_version == parts_prompt("").version:
            return Reply(self._parts)
        if prompt_version.startswith("letters_or_answer@"):
            return Reply(self._letters)
        reply = self._replies[min(len(self.calls), len(self._replies) - 1)]
        self.calls.append(generation)
        if not isinstance(reply, Reply):
            reply = Reply(reply if isinstance(reply, str) else json.dumps(reply))
        if on_text:
            on_text(reply.text)
        return reply
