"""Bytes to text."""

from planloop_contracts.base import PlanloopError


def decode(data: bytes, name: str, legacy_encoding: str = "cp1252") -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=["utf_8", "utf_16", legacy_encoding]).best()
    if best is None:
        raise PlanloopError("not_text", f"{name} is not text in UTF-8, UTF-16 or {legacy_encoding}")
    return str(best)
