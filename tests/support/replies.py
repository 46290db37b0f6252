"""A model that gives scripted replies, with no server behind it."""

import json

from planloop_runtime.inference.client import DEFAULT_CONTEXT_TOKENS, Model, Reply
from planloop_runtime.inference.profiles import SMALL

APART = {
    "parts": "",
    "letters_or_answer": "letters",
    "which_file": "all",
    "which_use": "other",
    "depth": "recursive",
    "topic": "depth",
    "which_party": "none",
    "which_date": "other",
    "same_amount": "yes",
    "separate": "",
    "columns": "none",
    "criterion": "its details",
    "action": "",
    "last_question": "none",
}


class Replies:
    """Each reply is text, a `Reply`, or a value to send as JSON. The last one repeats.

    The closed questions in `APART` are not among the `calls`. Each gets the keyword argument of its prompt's name.
    """

    def __init__(self, *replies, context_tokens=DEFAULT_CONTEXT_TOKENS, profile=SMALL, **apart):
        self._apart = APART | apart
        self._replies = replies
        self.calls = []
        self.model = Model(self._send, context_tokens=context_tokens, profile=profile)

    @property
    def questions(self):
        return [call.messages[-1].content for call in self.calls]

    async def _send(self, generation, role, prompt_version, on_text):
        if (name := prompt_version.partition("@")[0]) in self._apart:
            return Reply(self._apart[name])
        reply = self._replies[min(len(self.calls), len(self._replies) - 1)]
        self.calls.append(generation)
        if not isinstance(reply, Reply):
            reply = Reply(reply if isinstance(reply, str) else json.dumps(reply))
        if on_text:
            on_text(reply.text)
        return reply
