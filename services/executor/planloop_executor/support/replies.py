"""The labelled lines of a model's reply, and the one way of saying that the files hold no answer."""

import re

NOT_IN_FILES = "The files do not say"
_NONE = re.compile(r"\W*NONE\b|\W*(?i:not (?:stated|given|mentioned|specified|provided)|unknown|no information)\b")


def labelled(reply: str, label: str) -> str | None:
    """What follows `Label:`. None if the label is not there, or the model says there that it does not know."""
    found = re.search(rf"\b{label}:\**\s*(.+?)(?=\n[A-Z]\w+:|\Z)", reply, re.DOTALL)
    return None if not found or _NONE.match(found[1]) else found[1].strip()
