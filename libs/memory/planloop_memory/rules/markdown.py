"""Splits the free Markdown of an AGENTS.md into rules."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_ALWAYS = "always"
_WRAPPED_LINE = 60
"""An editor breaks no shorter line, so the person did."""


class Rule(NamedTuple):
    text: str
    always: bool = False
    """It holds for every request."""
    goal: str = ""
    """For a correction, the goal that was corrected."""


@lru_cache(maxsize=32)
def rules_in(markdown: str) -> tuple[Rule, ...]:
    """One for each item of a list, row of a table, and line or wrapped paragraph. Its heading goes before it."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    # A word processor puts a no-break space after a list's dash.
    markdown = markdown.replace("\xa0", " ")
    blocks = SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(markdown)).children
    rules: list[Rule] = []
    headings: dict[str, str] = {}
    lead_in = ""
    for place, block in enumerate(blocks):
        if block.type == "heading":
            headings = {tag: text for tag, text in headings.items() if tag < block.tag}
            is_title = place == 0 and block.tag == "h1" and _text_of(block).casefold() != _ALWAYS
            headings |= {} if is_title else {block.tag: _text_of(block).rstrip(":")}
            continue
        texts = [text for text in _texts_of(block) if text]
        labels = [text for text in headings.values() if text.casefold() != _ALWAYS]
        always = len(labels) < len(headings)
        prefix, lead_in = "".join(f"{label}: " for label in labels[-1:]) + lead_in, ""
        is_followed = place + 1 < len(blocks) and blocks[place + 1].type != "heading"
        if block.type == "paragraph" and texts and texts[-1].endswith(":") and is_followed:
            lead_in = f"{texts.pop()} "
        rules += [Rule(prefix + text, always) for text in texts]
    return tuple(rules)


def _texts_of(block: "SyntaxTreeNode") -> Iterator[str]:
    if block.type in ("bullet_list", "ordered_list"):
        yield from map(_text_of, block.children)
    elif block.type == "table":
        rows = (row for part in block.children if part.type == "tbody" for row in part.children)
        yield from (": ".join(filter(None, map(_text_of, row.children))) for row in rows)
    elif block.type == "paragraph":
        begun = ""
        for line in block.children[0].content.splitlines():
            begun += f"{line}\n"
            if len(line) < _WRAPPED_LINE or line.rstrip().endswith((".", "!", "?", "。")):
                yield _plain(begun)
                begun = ""
        yield _plain(begun)
    else:
        yield _text_of(block)


def _text_of(node: "SyntaxTreeNode") -> str:
    return _plain(" ".join(each.content for each in node.walk() if each.type in ("inline", "fence", "code_block")))


def _plain(markdown: str) -> str:
    """On one line, and without the marks of bold text and code. A single star may mean times."""
    return " ".join(markdown.replace("**", "").replace("`", "").split())
