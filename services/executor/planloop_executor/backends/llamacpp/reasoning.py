"""Keeps a model's reasoning out of its reply, even if its template has no switch for that."""

from planloop_runtime.inference.parse import without_reasoning

OPEN, CLOSE = "<think>", "</think>"
CLOSING = f"\n\n{CLOSE}\n\n"
# gpt-oss chooses between reasoning and answering by naming a channel.
_BEFORE_CHANNEL, _ANSWER_CHANNEL = "<|start|>assistant", "<|channel|>final<|message|>"


def past_reasoning(prompt: str) -> str:
    """The prompt, carried on to where the answer begins."""
    if prompt.rstrip().endswith(OPEN):
        return prompt.rstrip() + CLOSING
    return prompt + _ANSWER_CHANNEL if prompt.endswith(_BEFORE_CHANNEL) else prompt


class ReasoningFilter:
    """A model that was cut off from its reasoning may reason anyway and close it again, so its reply is held whole."""

    def __init__(self, cut_off: bool) -> None:
        self._cut_off = cut_off
        self._answering = False
        self._held = b""

    def add(self, piece: bytes) -> bytes:
        """Returns what may be shown."""
        if self._answering:
            return piece
        self._held += piece
        start, tag = self._held.lstrip(), OPEN.encode()
        self._cut_off |= start.startswith(tag)
        if self._cut_off or tag.startswith(start):
            return b""
        self._answering = True
        shown, self._held = self._held, b""
        return shown

    @property
    def is_open(self) -> bool:
        """The model has begun to reason of its own accord, and should be given CLOSING."""
        return self._held.lstrip().startswith(OPEN.encode()) and CLOSE.encode() not in self._held

    def rest(self) -> bytes:
        return without_reasoning(self._held.decode(errors="replace")).encode() if self._cut_off else self._held
