"""The placeholders of a template, in the brackets that people use."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from planloop_contracts.words import plain_words

_NAME = r"[^\W_][\w .'\u2019/#%&()\u00a0\u0300-\u036f\u0900-\u0e7f-]{0,59}"
# A Markdown link is no placeholder, and nor is a French quotation, which has spaces inside its marks.
_PLACEHOLDER = re.compile(
    rf"\{{\{{\s*({_NAME})\}}\}}|<<\s*({_NAME})>>|\{{({_NAME})\}}|«({_NAME})»|\[({_NAME})\](?!\(\S*\))"
)
_DOUBLE_BRACES = 1
_WORDS_OF_A_NAME = 3


@dataclass(frozen=True)
class Values:
    by_name: Mapping[str, str]
    """By each name's `name_key`."""

    def found_in(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Where each placeholder that has a value starts and ends, and that value."""
        for found in _PLACEHOLDER.finditer(text):
            if (key := _key(found)) in self.by_name:
                yield found.start(), found.end(), self.by_name[key]

    def fill(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self.by_name.get(_key(found), found[0]), text)


def name_key(name: str) -> str:
    """`First Name` and `first_name` are one name."""
    return "".join(plain_words(name))


def name_of(placeholder: str) -> str:
    return placeholder.strip("{}<>[]«» ")


def sort_placeholders(texts: Iterable[str], names: Iterable[str]) -> tuple[list[str], list[str], list[str]]:
    """Those that have one of these names, those that lack a value, and what may be ordinary text in brackets.

    A template is taken to use double braces, and each other kind of bracket that holds one of the names.
    """
    keys = set(map(name_key, names))
    found = {each[0]: each for text in texts for each in _PLACEHOLDER.finditer(text)}
    known = [text for text, each in found.items() if _key(each) in keys]
    used = {_DOUBLE_BRACES, *(found[text].lastindex for text in known)}
    # Such as the note [1] or the tick [x].
    rest = [text for text, each in found.items() if text not in known and _key(each)[1:] and not _key(each).isdigit()]
    lacking = [text for text in rest if found[text].lastindex in used or not known]
    return known, lacking, [text for text in rest if text not in lacking]


def blanks_in(text: str) -> list[str]:
    """The placeholders' names, if the text seems to be a template: it has several, and most of them are short."""
    found = [name_of(each) for each in sort_placeholders([text], ())[1]]
    names = [each for each in found if len(each.split()) <= _WORDS_OF_A_NAME and not any(map(str.isdigit, each))]
    return found if len(names) > max(len(found) / 2, 1) else []


def _key(found: re.Match[str]) -> str:
    return name_key(found[found.lastindex or 0])
