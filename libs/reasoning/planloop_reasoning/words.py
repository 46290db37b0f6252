"""Splits prose or code into words."""

import re

_WORD = re.compile(r"\w+")


def words_in(text: str) -> list[str]:
    return _WORD.findall(text)
