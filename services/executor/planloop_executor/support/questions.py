"""A question in any language, with its English beside it, since the checks know only English."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from planloop_contracts.words import plain_words
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext

_ENGLISH = re.compile(
    r"\b(?:the|wh(?:at|ich|o|ose|en|ere|y)|how|many|much|and|with|from|each|by|are|does|did|that|this|it|my|our|than"
    r"|most|average|number|save|list|count|show|more|less|have|were|your?|into|between|about|all|when)\b"
    r"|\b(?:of|is|for|to|was|in)\b.*\b(?:of|is|for|to)\b",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"[\w/*-]+\.[a-z]\w{1,6}\b")
_SOURCE = re.compile(
    r"^(?:using|in|from|given|according to|based on|looking at) \S+\.[a-z]\w{1,6}[:,] (?!\S+\.\w)", re.I
)
_DESTINATION = re.compile(
    r"(?:,? (?:and )?(?:save|put|call|store|export|write) (?:it|them|that|the results?))?"
    r",?(?: (?:as|in|into|to|called|named))? (\w[\w/-]*\.(?:[ct]sv|xlsx|jsonl?|md|txt|html|png|svg|pdf|jpe?g))\b,?",
    re.I,
)
_TERSE_WORDS = 3
_MAX_TOKENS = 200


@dataclass(frozen=True)
class Question:
    text: str
    english: str

    def __str__(self) -> str:
        return self.text if self.english == self.text else f"{self.text} ({self.english})"

    @property
    def prose(self) -> str:
        """Its English, less the names of files."""
        return _FILE_NAME.sub("", self.english)

    def as_shown(self, sources: Iterable[str], is_saved: bool) -> str:
        """Told to use a file, a model looks for a table of that name. Told to make one, it looks for a column."""
        text, names = _SOURCE.sub("", str(self)), {source.rpartition("/")[2].lower() for source in sources}
        if not is_saved:
            return text
        return _DESTINATION.sub(lambda file: file[0] if file[1].rpartition("/")[2].lower() in names else "", text)

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(rf"\b(?:{pattern})\b", self.prose, re.IGNORECASE)

    def mentions(self, name: str) -> bool:
        """Whether it shares the start of a word with this name or value, or holds a part of a compound in it."""
        asked = plain_words(_FILE_NAME.sub("", str(self)))
        return any(
            other.startswith(word[:4]) or (len(other) > 3 and other.removesuffix("s") in word)
            for word in plain_words(name)
            for other in asked
            if len(word) > 2 or word == other
        )


async def understand(step: StepContext, text: str) -> Question:
    if _ENGLISH.search(text) or (text.isascii() and len(text.split()) <= _TERSE_WORDS):
        return Question(text, text)
    reply = await step.model.ask(load_prompt(__package__, "english").fill(text=text), max_tokens=_MAX_TOKENS)
    return Question(text, text if reply.truncated else reply.text.strip())
