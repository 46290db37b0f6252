"""What two texts have in common, in any language and with no model."""

import re
import unicodedata
from pathlib import PurePosixPath

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Scripts that put no blanks between words."""
_STEM_LENGTH = 5
_TEXT_LENGTH = 10_000
_PIECE = re.compile(rf"([{UNSPACED}]+)|([^\s{UNSPACED}]+)")
_LATIN_ACCENT = re.compile("[\u0300-\u036f]")


def plain_words(text: str, unspaced: int = 1) -> list[str]:
    """Without case or accents. In unspaced text, any `unspaced` characters in a row count as a word."""
    if text.isascii():
        return re.findall("[a-z0-9]+", text.lower())
    folded = unicodedata.normalize("NFC", _LATIN_ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    # Not \w, which would cut a word at each vowel sign of an Indic script.
    spaced = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in folded.casefold())
    words: list[str] = []
    for run, word in _PIECE.findall(spaced):
        words += [run[n : n + unspaced] for n in range(max(len(run) - unspaced + 1, 1))] if run else [word]
    return words


def words_in(text: str) -> list[str]:
    """The words of a text's start."""
    return [word[:60] for word in plain_words(text[:_TEXT_LENGTH], unspaced=2)]


def terms_in(text: str) -> set[str]:
    """The words, cut short so that their endings do not matter."""
    return {word if word.isdigit() else word.removesuffix("s")[:_STEM_LENGTH] or word for word in words_in(text)}


def share_of(part: str, whole: str) -> float:
    """How much of the first text the second has, from 0 to 1."""
    if not (terms := terms_in(part)):
        return float(part.strip() == whole.strip())
    return sum(map(_weight, terms & terms_in(whole))) / sum(map(_weight, terms))


def _weight(term: str) -> int:
    """In every language the commonest words are the shortest, and tell the least."""
    is_whole = term.isdigit() or unicodedata.east_asian_width(term[0]) == "W"
    length = _STEM_LENGTH if is_whole else len(term)
    return length * length


def likeness(one: str, other: str) -> float:
    return min(share_of(one, other), share_of(other, one))


def spells(whole: str, part: str) -> bool:
    """Whether it has these very words, whatever their case, accents and punctuation."""
    return set(plain_words(part)) <= set(plain_words(whole))


def mentions(text: str, path: str) -> bool:
    """Whether the text has half or more of the file's name, without its suffix."""
    return share_of(PurePosixPath(path).stem, text) >= 1 / 2
