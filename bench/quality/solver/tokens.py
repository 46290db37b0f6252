"""Estimates the tokens that a model has to read anew, from the prompts alone."""

from planloop_contracts.inference import CallRecord

_BLOCK_CHARACTERS = 32


class PrefixCache:
    """Stands for a cache that holds the start of every earlier prompt.

    An engine's own count would depend on its memory, on what it has on disk, and on which replies were replayed.
    """

    def __init__(self) -> None:
        self._prefixes: set[int] = set()

    def uncached_tokens(self, call: CallRecord) -> int:
        text = "".join(f"{message.role}\n{message.content}\n" for message in call.messages)
        prefix = new = 0
        for start in range(0, len(text), _BLOCK_CHARACTERS):
            block = text[start : start + _BLOCK_CHARACTERS]
            prefix = hash((prefix, block))
            new += len(block) * (prefix not in self._prefixes)
            self._prefixes.add(prefix)
        return round(call.summary.prompt_tokens * new / max(1, len(text)))
