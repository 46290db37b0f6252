"""A PDF's pages as a person sees them, whatever the order in which their words were drawn."""

from planloop_workspace.documents.pdf.aligned import flows
from planloop_workspace.documents.pdf.geometry import Word, measure
from planloop_workspace.documents.pdf.lines import lines_of
from planloop_workspace.documents.pdf.read import filled_pages, tidy

_FAR_RIGHT = 0.4
"""Of the text's width."""


def laid_out(data: bytes, name: str) -> list[str]:
    """Each page's lines from the top down, with `|` at each wide gap. A scanned page has little or nothing."""
    pages = []
    for page in filled_pages(data, name):
        text_page = page.get_textpage()
        words = measure(page, text_page, text_page.get_text_range()).words
        pages.append(tidy("\n".join(line for flow in flows(words) if flow for line in _lines(flow))))
    return pages


def _lines(words: list[Word]) -> list[str]:
    """A line that goes on a block at the right starts with `|`, so that it is not read as part of the left one."""
    left, right = min(word.left for word in words), max(word.right for word in words)
    edge = left + _FAR_RIGHT * (right - left)
    lines, has_two_sides, labels = list[str](), False, list[str]()
    for line in lines_of(words):
        is_at_right = has_two_sides and line.phrases[0].left > edge
        has_two_sides = is_at_right or line.phrases[0].left <= edge < line.phrases[-1].left
        texts = [phrase.text for phrase in line.phrases]
        are_labels = [text.endswith(":") for text in texts]
        if len(labels) == len(texts) > 1 and not any(are_labels):
            # A row of labels goes with the row below, each beside its value.
            lines[-1] = " | ".join(f"{label} {text}" for label, text in zip(labels, texts, strict=True))
        else:
            lines.append("| " * is_at_right + " | ".join(texts))
        labels = texts if all(are_labels) else []
    return lines
