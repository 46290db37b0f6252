"""Puts a secret's name in place of its value, in the spellings that servers echo values in."""

import json
import logging
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from html.entities import codepoint2name

from planloop_contracts.content import as_bytes, as_text
from planloop_runtime.secrets.store import SHORTEST, Secret

_LONG_LINE = 32
"""A key of several lines is also hidden line by line, which is how a log gets it."""
_known: dict[str, tuple[re.Pattern[str], str]] = {}
"""By value, longest first. A replaced secret stays, since a server that was started with it can still say it."""


def learn(secrets: Iterable[Secret]) -> None:
    """From now on, this process hides these values, in its log too."""
    global _known
    new = {
        value: (_spellings(value), f"[secret {secret.name}]")
        for secret in secrets
        for value in (secret.value, *(line for line in secret.value.splitlines() if len(line) >= _LONG_LINE))
        if value not in _known and len(value) >= SHORTEST
    }
    if new:
        _known = dict(sorted((_known | new).items(), key=lambda item: -len(item[0])))
    for handler in logging.getLogger().handlers if _known else ():
        handler.addFilter(_hide_in_record)


def hide(text: str) -> str:
    for spellings, mark in _known.values():
        text = spellings.sub(mark, text)
    return text


def hide_in_bytes(data: bytes) -> bytes:
    return as_bytes(hide(as_text(data))) if _known else data


def _hide_in_record(record: logging.LogRecord) -> bool:
    if record.exc_info:
        record.exc_text, record.exc_info = hide(logging.Formatter().formatException(record.exc_info)), None
    record.msg, record.args = hide(record.getMessage()), None
    return True


def _spellings(value: str) -> re.Pattern[str]:
    return re.compile("|".join(["".join(map(_character, value)), *_in_base64(as_bytes(value))]), re.IGNORECASE)


def _character(character: str) -> str:
    """As it is, or as a URL, JSON, HTML or Python escapes it."""
    if character.isascii() and character.isalnum():
        return character
    code, data = ord(character), as_bytes(character)
    forms = {character, json.dumps(character)[1:-1], f"\\{character}", f"\\u{code:04x}", f"&#{code};", f"&#{code:03};"}
    forms |= {f"&#x{code:x};", f"&{codepoint2name.get(code, 'apos')};", "+" if character == " " else character}
    forms |= {"".join(f"{lead}{byte:02x}" for byte in data) for lead in ("%", "%25", "\\x")}
    return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"


def _in_base64(data: bytes) -> Iterator[str]:
    """What is the same wherever the value stands in encoded text, as in a Basic authorization."""
    for offset in range(3):
        # Each character stands for six bits. These are the ones that hold none of a neighbour's.
        fixed = b64encode(bytes(offset) + data).decode()[(0, 2, 3)[offset] : (offset + len(data)) * 8 // 6]
        yield "".join({"+": "[+-]", "/": "[/_]"}.get(character, character) for character in fixed)
