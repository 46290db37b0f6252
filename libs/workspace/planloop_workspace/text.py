"""Bytes to text."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from planloop_contracts.base import PlanloopError

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
USUAL_ENCODING = "cp1252"
_LEGACY = {USUAL_ENCODING: 0, "cp1250": 0.008, "cp1251": 0.025, "gb18030": 0.005, "cp932": 0.005}
"""The lead that each needs over the usual one. With little to go on, chardet would read `£5` as `Ł5`."""
_SAMPLE_LINES = 2000
_SAMPLE_BYTES = 4096
_PIECE_BYTES = 250_000


def encoding_of(data: bytes, name: str, legacy_encoding: str | None = None) -> tuple[str, bytes]:
    """The codec, with its byte order, and the byte-order mark that the data starts with, if any."""
    for mark, codec in _MARKS.items():
        if data.startswith(mark):
            return codec, mark
    if b"\0" in data[:_SAMPLE_BYTES]:
        return _best_guess(data[:_SAMPLE_BYTES], ("utf-16-le", "utf-16-be")) or legacy_encoding or "utf-8", b""
    if data.isascii() or all(map(_is_utf8, _pieces(data))):
        return "utf-8", b""
    return legacy_encoding or _detect(data), b""


def decode(data: bytes, name: str, legacy_encoding: str | None = None) -> str:
    return "".join(decode_pieces(data, name, *encoding_of(data, name, legacy_encoding)))


def decode_pieces(data: bytes, name: str, codec: str, mark: bytes) -> Iterator[str]:
    """In pieces of whole lines, so that a large file takes little memory."""
    size = _PIECE_BYTES if "\n".encode(codec) == b"\n" else len(data)
    return (_decode(piece, name, codec) for piece in _pieces(data, len(mark), size))


def encode_like(text: str, original: bytes, name: str, legacy_encoding: str | None = None) -> bytes:
    """New text for a file, in the encoding and with the byte-order mark that it had."""
    codec, mark = encoding_of(original, name, legacy_encoding)
    if mark + decode(original, name, legacy_encoding).encode(codec, errors="replace") != original:
        raise PlanloopError("not_text", f"{name} could not be saved again as it is; save it as UTF-8")
    try:
        return mark + text.encode(codec)
    except UnicodeEncodeError as error:
        raise PlanloopError("not_text", f"{name} is in {codec}, which has no {error.object[error.start]!r}") from None


def _pieces(data: bytes, start: int = 0, size: int = _PIECE_BYTES) -> Iterator[bytes]:
    while (end := data.find(b"\n", start + size) + 1) and end < len(data):
        yield data[start:end]
        start = end
    yield data[start:]


def _decode(data: bytes, name: str, codec: str) -> str:
    with suppress(UnicodeDecodeError):
        # One program may have added lines to another's UTF-8, which text in these code pages is never by chance.
        lines = data.splitlines(keepends=True) if codec.startswith("cp125") else ()
        text = "".join(line.decode("utf-8" if _is_utf8(line) else codec) for line in lines) or data.decode(codec)
        if "\0" not in text:
            return text
    raise PlanloopError(
        "not_text",
        f"{name} is not text in {codec}; "
        "save it as UTF-8 with no NUL characters, or name its encoding in the setting legacy_encoding",
    )


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _detect(data: bytes) -> str:
    # In a table the few cells that show the encoding would be lost among the rest.
    lines = b"".join(itertools.islice((line for line in io.BytesIO(data) if not _is_utf8(line)), _SAMPLE_LINES))
    sample = b", ".join(dict.fromkeys(cell for cell in re.split(rb'[,;\t"\r\n]', lines) if not cell.isascii())) + b"\n"
    # Cyrillic comes in whole words. chardet would take the French `à` for the Russian word with the same byte.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    encodings = _LEGACY.keys() - ({"cp1251"} if sum(map(len, runs)) < 2 * len(runs) else set())
    best = _best_guess(sample, encodings) or USUAL_ENCODING
    return USUAL_ENCODING if lines.decode(best, "replace") == lines.decode(USUAL_ENCODING, "replace") else best


def _best_guess(sample: bytes, encodings: Iterable[str]) -> str | None:
    import chardet

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=encodings, no_match_encoding=None, compat_names=False
    )
    best = max(guesses, key=lambda guess: guess["confidence"] - _LEGACY.get(guess["encoding"] or "", 0))
    return best["encoding"]
