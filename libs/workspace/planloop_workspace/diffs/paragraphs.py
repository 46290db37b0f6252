"""Changes to documents, by paragraph, and to very long texts, by line."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from planloop_contracts.phrases import counted
from planloop_workspace.diffs.alignment import gaps, in_order, pair_equal
from planloop_workspace.diffs.wording import SEE_ALL, Bounds

Paragraph = tuple[str, str]
"""Where it stands, such as "page 2", and its text."""
_LINES = 120
_LOOK_AHEAD = 10
_PARAGRAPH_CHARACTERS = 1500
_SPELLED_OUT_CHARACTERS = 100
_SPELLED_OUT_WORDS = 2000


def compare_paragraphs(old: Sequence[Paragraph], new: Sequence[Paragraph], noun: str, bounds: Bounds) -> list[str]:
    """No lines if the texts are the same. A paragraph that moved is removed in one place and added in another."""
    pairs = in_order(pair_equal([text for _, text in old], [text for _, text in new]))
    changes = list(gaps(pairs, len(old), len(new)))
    removed, added = (sum(len(change[side]) for change in changes) for side in (0, 1))
    lines: list[str] = []
    shown = 0
    for olds, news in changes:
        if not bounds.full:
            if len(lines) >= _LINES:
                break
            olds, news = olds[: _LINES // 2], news[: _LINES // 2]
        lines.append(f"@@ {bounds.text(new[news[0]][0] if news else old[olds[0]][0], 100)}")
        lines += _change([old[i][1] for i in olds], [new[j][1] for j in news], bounds)
        shown += len(olds) + len(news)
    if left_out := removed + added - shown:
        totals = f"{removed:,} removed and {added:,} added in all"
        lines.append(f"  … and {counted(left_out, f'more {noun}')}, of {totals}; {SEE_ALL}")
    return lines


def _change(olds: list[str], news: list[str], bounds: Bounds) -> Iterator[str]:
    """A paragraph that was edited stands right above what it became."""

    def whole(mark: str, texts: list[str]) -> Iterator[str]:
        return (f"{mark} {bounds.text(text, _PARAGRAPH_CHARACTERS)}" for text in texts)

    start = 0
    for old in olds:
        ahead = enumerate(news[start : start + _LOOK_AHEAD], start)
        if (place := next((place for place, new in ahead if _are_alike(old, new)), None)) is None:
            yield from whole("-", [old])
            continue
        yield from whole("+", news[start:place])
        new, start = news[place], place + 1
        before, after = bounds.difference(old, new, _PARAGRAPH_CHARACTERS)
        yield from (f"- {before}", f"+ {after}")
        if len(new) > _SPELLED_OUT_CHARACTERS and (words := _changed_words(old.split(), new.split())):
            yield f"~ {bounds.names(words)}"
    yield from whole("+", news[start:])


def _are_alike(old: str, new: str) -> bool:
    before, after = set(old.split()), set(new.split())
    return old[:_SPELLED_OUT_CHARACTERS] == new[:_SPELLED_OUT_CHARACTERS] or 2 * len(before & after) > len(
        before | after
    )


def _changed_words(old: list[str], new: list[str]) -> list[str]:
    """One figure is hard to find in a long paragraph. None for a paragraph that was rewritten."""
    if len(old) + len(new) > _SPELLED_OUT_WORDS or (matcher := SequenceMatcher(None, old, new, False)).ratio() < 0.7:
        return []
    edits = (opcode[1:] for opcode in matcher.get_opcodes() if opcode[0] != "equal")
    return [f'"{" ".join(old[a:b])}" → "{" ".join(new[c:d])}"' for a, b, c, d in edits]
