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
