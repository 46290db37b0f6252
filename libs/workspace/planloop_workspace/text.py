"""Bytes to text."""

import math

from planloop_contracts.base import PlanloopError


def decode(data: bytes, name: str, legacy_encoding: str = "cp1252") -> str:
    from charset_normalizer import from_bytes

    # Its scores mean little on a short file (it prefers `5 Â°C` to `5 °C`), so of those that fit the strictest wins.
    encodings = ["utf_8", "utf_16", legacy_encoding]
    matches = from_bytes(data, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    best = min(matches, key=lambda match: not match.encoding.startswith("utf_"), default=None)
    if best is None or "\0" in str(best):
        raise PlanloopError(
            "not_text",
            f"{name} is not text in UTF-8, UTF-16 with a byte-order mark, or {legacy_encoding}; "
            "save it as UTF-8 with no NUL characters, or name its encoding in the setting legacy_encoding",
        )
    return str(best)


def encode_like(text: str, original: bytes, name: str, legacy_encoding: str = "cp1252") -> bytes:
    """New text for a file, in the encoding and with the byte-order mark that it had."""
    before = decode(original, name, legacy_encoding)
    for encoding in ("utf_8", "utf_16_le", "utf_16_be", legacy_encoding):
        for mark in ("", "\ufeff"):
            if (mark + before).encode(encoding, errors="replace") == original:
                try:
                    return (mark + text).encode(encoding)
                except UnicodeEncodeError as error:
                    lacked = error.object[error.start]
                    raise PlanloopError("not_text", f"{name} is in {encoding}, which has no {lacked!r}") from None
    raise PlanloopError("not_text", f"{name} could not be saved again as it is; save it as UTF-8")
