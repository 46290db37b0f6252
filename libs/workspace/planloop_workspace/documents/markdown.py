"""Markdown or plain text as the paragraphs and tables of a document to make. Each line stays a line."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

Alignment = Literal["left", "center", "right"]
TABLE_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*(\|\s*:?-+:?\s*)+\|?\s*|\s*\|\s*:?-+:?\s*\|\s*")
_STRUCK = re.compile(r"(?<!~)~~(?!~)(.+?)~~")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\ufeff\ufffe\uffff]")
_FIGURE = re.compile(r"[^\w\s]{0,2} ?\d[\d.,' ]*[^\w\s]?")


class Look(NamedTuple):
    is_bold: bool = False
    is_italic: bool = False
    is_code: bool = False
    is_struck: bool = False


Letter = tuple[str, Look]
PLAIN = Look()


@dataclass
class Line:
    letters: list[Letter] = field(default_factory=list)
    heading: int = 0
    depth: int = 0
    """How many lists and quotations it is in."""
    label: str = ""
    """`-`, or a number with its `.` or `)`."""
    is_last: bool = True
    """Of its paragraph or list, so that space follows it."""
    is_rule: bool = False


@dataclass
class Grid:
    rows: list[list[list[Letter]]]
    alignments: list[Alignment]


def plain(letters: list[Letter]) -> str:
    return "".join(letter for letter, _ in letters)


def runs(letters: list[Letter]) -> list[tuple[str, Look]]:
    return [(plain(list(group)), look) for look, group in groupby(letters, lambda letter: letter[1])]


def cleaned(text: str) -> str:
    """With one kind of line end, and without the control characters that no document can hold."""
    return _CONTROL.sub("", re.sub("\r\n?|[\x0b\x0c\u2028\u2029]", "\n", text))


def parse(text: str) -> list[Line | Grid]:
    from markdown_it.tree import SyntaxTreeNode

    text = cleaned(text)
    return list(_blocks(SyntaxTreeNode(_parser().parse(text)), text.split("\n"), 0))


def inline(text: str) -> list[Letter]:
    from markdown_it.tree import SyntaxTreeNode

    if "\n" in text:
        return [letter for line in text.split("\n") for letter in (("\n", PLAIN), *inline(line))][1:]
    if not re.search(r"[*_`\[<\\]", text):
        return with_strikes([(letter, PLAIN) for letter in text])
    return with_strikes(list(_letters(SyntaxTreeNode(_parser().parseInline(text)), PLAIN)))


def with_strikes(letters: list[Letter]) -> list[Letter]:
    """Reads `~~` wherever it stands, as the reader of documents writes it."""
    letters = list(letters)
    for found in reversed(list(_STRUCK.finditer(plain(letters)))):
        if not letters[found.start()][1].is_code:
            inside = letters[found.start(1) : found.end(1)]
            letters[found.start() : found.end()] = [(each, look._replace(is_struck=True)) for each, look in inside]
    return letters


def split_row(line: str) -> list[str]:
    """The cells of a row as the reader of documents writes it."""
    return [cell.strip() for cell in re.split(r"(?<!\S)\|(?!\S)", line)]


def escaped(text: str) -> str:
    """So that Markdown takes none of it for emphasis, code or a link."""
    return re.sub(r"[*`]|(?<![^\W_])_|_(?![^\W_])|\](?=\()", r"\\\g<0>", text)


def markdown_table(rows: Sequence[Sequence[str]], escape: bool = True) -> str:
    """The first row is the header."""
    cells = [[" ".join((escaped(c) if escape else c).split()).replace("|", "\\|") for c in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], ["---"] * len(cells[0]), *cells[1:]))


def with_ruled_tables(text: str) -> str:
    """With each table that is written as the reader of documents does it made into one of Markdown."""
    lines, at, is_code = text.split("\n"), 0, False
    written = []
    while at < len(lines):
        is_code ^= lines[at].startswith("```")
        rows = _table_at(lines[at:]) if "|" in lines[at] and not is_code else []
        if rows and not TABLE_RULE.fullmatch(rows[1]):
            written += ["", markdown_table(table_cells(rows), escape=False), ""]
        else:
            written += [*rows, ""] if rows else [lines[at]]
        at += len(rows) or 1
    return "\n".join(written)


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Each of these would drop or change something of a text that was not meant as Markdown.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    return parser.disable(["code", "reference", "entity", "autolink", "text_join"])


def _letters(parent: "SyntaxTreeNode", look: Look) -> Iterator[Letter]:
    for node in parent.children:
        inner, before, after = look, "", ""
        if node.type in ("em", "strong"):
            earlier = node.previous_sibling
            is_within_word = earlier is not None and earlier.type == "text" and earlier.content[-1:].isalnum()
            # `2*3*4` and `__init__` are no emphasis.
            if (is_within_word and node.type == "em") or (node.markup == "__" and node.children[0].content.islower()):
                before = after = node.markup
            else:
                inner = look._replace(is_italic=True) if node.type == "em" else look._replace(is_bold=True)
        elif node.type in ("link", "image"):
            address = _parser().normalizeLinkText(str(node.attrs.get("href") or node.attrs.get("src") or ""))
            after = f" ({address})" if address and address != plain(list(_letters(node, look))) else ""
        elif node.type == "code_inline":
            yield from ((letter, look._replace(is_code=True)) for letter in node.content)
        elif node.type != "inline":
            before = node.markup if node.type == "text_special" and node.content in "\\/" else node.content
        yield from ((letter, look) for letter in before)
        yield from _letters(node, inner)
        yield from ((letter, look) for letter in after)


def _blocks(parent: "SyntaxTreeNode", source: list[str], depth: int) -> Iterator[Line | Grid]:
    for node in parent.children:
        if node.type == "heading":
            *above, last = node.children[0].content.split("\n")
            yield from (Line(inline(line), depth=depth, is_last=False) for line in above)
            yield Line(inline(last), heading=int(node.tag[1]))
        elif node.type == "paragraph":
            first = node.map[0] if node.map else 0
            yield from _paragraph(node.children[0].content.split("\n"), source[first:], depth)
        elif node.type == "fence":
            lines = node.content.removesuffix("\n").split("\n")
            for number, line in enumerate(lines, 1):
                letters = [(letter, Look(is_code=True)) for letter in line]
                yield Line(letters, depth=depth, is_last=number == len(lines))
        elif node.type == "hr":
            yield Line(is_rule=True)
        elif node.type.endswith("_list"):
            yield from _list(node, source, depth)
        else:
            yield from _blocks(node, source, depth + 1)


def _list(node: "SyntaxTreeNode", source: list[str], depth: int) -> Iterator[Line | Grid]:
    numbers = [item.info for item in node.children]
    if len(set(numbers)) == 1 and numbers[0] == "1":
        numbers = [str(number) for number in range(1, len(numbers) + 1)]
    for item, number in zip(node.children, numbers, strict=True):
        blocks = list(_blocks(item, source, depth + 1))
        if not blocks or not isinstance(blocks[0], Line) or blocks[0].label or blocks[0].is_rule:
            blocks.insert(0, Line())
        first = blocks[0]
        assert isinstance(first, Line)
        blocks[0] = replace(first, depth=depth + 1, label=f"{number}{item.markup}" if number else "-")
        for above, below in pairwise(blocks):
            if isinstance(above, Line) and isinstance(below, Line) and below.label:
                above.is_last = False
        if isinstance(last := blocks[-1], Line) and item.next_sibling:
            last.is_last = False
        yield from blocks


def _paragraph(lines: list[str], source: list[str], depth: int) -> Iterator[Line | Grid]:
    at = 0
    while at < len(lines):
        if rows := _table_at(lines[at:]):
            yield _grid(rows)
            at += len(rows)
            continue
        indent = "" if depth else source[at][: len(source[at]) - len(source[at].lstrip())]
        # Markdown would take a line that follows a list, with no indent, for more of its last item.
        is_outside = at > 0 and not source[at].startswith((" ", "\t", ">"))
        letters = [(letter, PLAIN) for letter in indent] + inline(lines[at].strip())
        at += 1
        yield Line(letters, depth=0 if is_outside else depth, is_last=at == len(lines))


def _table_at(lines: list[str]) -> list[str]:
    """A Markdown table, or lines with as many cells each."""
    is_markdown = len(lines) > 1 and bool(TABLE_RULE.fullmatch(lines[1]))
    width = len(split_row(lines[0]))
    rows = []
    for line in lines:
        if not ("|" in line if is_markdown else len(split_row(line)) == width > 1):
            break
        rows.append(line.strip())
    return rows if len(rows) > 1 else []


def table_cells(lines: list[str]) -> list[list[str]]:
    """Rows of one length, with a Markdown table's rule as the second."""
    if any(map(TABLE_RULE.fullmatch, lines[1:2])) or all(line[0] == line[-1] == "|" for line in lines):
        bare = (re.sub(r"^\||(?<!\\)\|$", "", line.strip()) for line in lines)
        rows = [[cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)] for line in bare]
    else:
        rows = list(map(split_row, lines))
    return [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]


def _grid(lines: list[str]) -> Grid:
    rows = table_cells(lines)
    rule = rows.pop(1) if TABLE_RULE.fullmatch(lines[1]) else [""] * len(rows[0])
    cells = [[inline(re.sub(r"<br ?/?>", " ", cell)) for cell in row] for row in rows]
    alignments: list[Alignment] = []
    for marks, column in zip(rule, zip(*cells, strict=True), strict=True):
        filled = [plain(cell) for cell in column[1:] if cell]
        is_right = marks.endswith(":") or (":" not in marks and filled and all(map(_FIGURE.fullmatch, filled)))
        alignments.append("center" if marks.count(":") == 2 else "right" if is_right else "left")
    return Grid(cells, alignments)
