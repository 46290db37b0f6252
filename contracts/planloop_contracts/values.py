"""The values in a goal: file names, numbers, quoted texts and names. The rest is its frame."""

import re
from typing import Literal, NamedTuple, get_args

from planloop_contracts.files import composed
from planloop_contracts.words import UNSPACED

_LETTER = rf"[^\W{UNSPACED}]"
# A file's name is bounded, or a long run of letters and slashes would be read again from each of its words.
_VALUE = re.compile(
    rf"""(?P<file>{_LETTER}(?:{_LETTER}|[./-]){{0,254}}\.[A-Za-z][A-Za-z0-9]{{0,7}})(?!{_LETTER})
    |(?:(?<=["“„«])|(?<=')(?<!\w'))(?P<text>\w[^"“”»'\n]*)(?=["“”»'](?!\w))
    |(?P<number>\d+(?:[.,:/-]\d+)*)(?!{_LETTER})
    |(?P<name>{_LETTER}+)""",
    re.X,
)
_SENTENCE_START = re.compile(r"(?:^|[.?!:\n])[\s¿¡(*-]*$")
ValueKind = Literal["file", "text", "number", "name"]


class Value(NamedTuple):
    kind: ValueKind
    text: str


def split_values(goal: str) -> tuple[list[str], list[Value]]:
    """The pieces of the frame, and the values that stand between them."""
    frame: list[str] = []
    values: list[Value] = []
    end = 0
    for found in _VALUE.finditer(goal):
        kind: ValueKind = next(kind for kind in get_args(ValueKind) if found[kind])
        opens_sentence = _SENTENCE_START.search(goal[max(0, found.start() - 20) : found.start()])
        if kind != "name" or (found[0][0].isupper() and not opens_sentence):
            frame.append(goal[end : found.start()])
            values.append(Value(kind, found[0]))
            end = found.end()
    return [*frame, goal[end:]], values


def as_whole(text: str) -> str:
    """A pattern for the text where it is not part of a longer word, number or path."""
    return rf"(?<!{_LETTER})(?<!{_LETTER}[./-]){re.escape(text)}(?![./-]?{_LETTER})"


def names_file(goal: str, path: str) -> bool:
    goal, path = composed(goal), composed(path)
    return path.lower() in goal.lower() and bool(re.search(as_whole(path), goal, re.I))
