"""JSON as a tree that writes itself again exactly as it was read, spacing and spelling included."""

import json
import re
from dataclasses import dataclass, field

_GAP = re.compile(r"[\s,]*")
_COLON = re.compile(r"\s*:\s*")
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class Node:
    """A scalar, or a list or an object of further nodes."""

    text: str
    """A scalar's own, or else the brackets: `[]`, `{}`, or none around the documents of a file."""
    children: list["Node"] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What stood before each child, and after the last."""
    key: str = ""
    label: str = ""
    """In an object, its key as it is written, with the colon."""

    @property
    def is_object(self) -> bool:
        return self.text == "{}"

    @property
    def is_list(self) -> bool:
        return self.text == "[]"

    def get(self, key: str) -> "Node | None":
        return next((child for child in reversed(self.children) if child.key == key), None)

    def __str__(self) -> str:
        if self.text not in ("[]", "{}", ""):
            return self.text
        gaps = self.gaps or [""]
        if len(gaps) != len(self.children) + 1:
            only = (", " if "\n" not in gaps[0] else f",{gaps[0]}") if self.text else gaps[-1] or "\n"
            between = [gaps[1] if len(gaps) > 2 else only] * (len(self.children) - 1)
            gaps = [gaps[0], *between, gaps[-1]] if self.children else [""]
        inner = (f"{gap}{child.label * self.is_object}{child}" for gap, child in zip(gaps, self.children, strict=False))
        return f"{self.text[:1]}{''.join(inner)}{gaps[-1]}{self.text[1:]}"


def parse_documents(text: str) -> Node:
    """Of text that is known to be JSON or JSON Lines."""
    return _container(text, 0, "")[0]


def _container(text: str, place: int, brackets: str) -> tuple[Node, int]:
    node = Node(brackets)
    while gap := _GAP.match(text, place):
        node.gaps.append(gap[0])
        start = place = gap.end()
        if text[place : place + 1] == brackets[1:]:
            break
        key = ""
        if node.is_object:
            key, place = _DECODER.raw_decode(text, place)
            place = colon.end() if (colon := _COLON.match(text, place)) else place
        label = text[start:place]
        if inner := {"[": "[]", "{": "{}"}.get(text[place]):
            child, place = _container(text, place + 1, inner)
        else:
            end = _DECODER.raw_decode(text, place)[1]
            child, place = Node(text[place:end]), end
        child.key, child.label = key, label
        node.children.append(child)
    return node, place + 1
