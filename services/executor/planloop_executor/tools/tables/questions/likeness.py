"""How alike names, values and a question are, by their letters. It knows no language."""

from collections.abc import Collection
from difflib import SequenceMatcher

from planloop_contracts.words import plain_words

_STEM = 4
_MAX_CHARACTERS = 2000


def words_of(text: str) -> list[str]:
    """`PetType` is two words, as `pet_type` is."""
    text = text[:_MAX_CHARACTERS]
    apart = (f" {char}" if char.isupper() and text[n - 1 : n].islower() else char for n, char in enumerate(text))
    return plain_words("".join(apart), unspaced=2)


def same_word(one: str, other: str) -> bool:
    """Whether they differ at most in their endings."""
    shorter = min(len(one), len(other))
    shared = next((n for n in range(shorter) if one[n] != other[n]), shorter)
    if one == other or one.isdigit() or other.isdigit():
        return one == other
    return (shared == shorter > 2 and abs(len(one) - len(other)) < shorter) or shared >= max(_STEM, shorter - 1)


def share_in(text: str, words: Collection[str]) -> float:
    """How much of the text is among these words, by length, from 0 to 1."""
    own = words_of(text)
    found = sum(len(word) for word in own if any(same_word(word, other) for other in words))
    return found / sum(map(len, own)) if own else 0


def is_in(text: str, other: str) -> bool:
    return share_in(text, words_of(other)) == 1


def resemblance(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()
