"""Source files as the pieces that a model is shown and may replace: Python's definitions, and other files whole."""

import ast
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from planloop_reasoning.programs import FENCED, UNREADABLE, names_in

_NOTE_CHARACTERS = 800


@dataclass(frozen=True)
class Piece:
    path: str
    first: int
    last: int
    text: str
    name: str = ""
    """Empty for a whole file."""
    owner: str = ""
    """The class that it is in."""

    @cached_property
    def words(self) -> set[str]:
        return set(names_in(self.text))


def pieces_of(path: str, text: str) -> list[Piece]:
    lines = text.split("\n")
    with suppress(*UNREADABLE):
        if path.endswith(".py"):
            return list(_definitions(path, lines, ast.parse(text).body, ""))
    return [Piece(path, 1, len(lines), text)]


def _definitions(path: str, lines: list[str], body: Sequence[ast.stmt], owner: str) -> Iterator[Piece]:
    for node in body:
        name = ""
        if isinstance(node, ast.ClassDef):
            yield from _definitions(path, lines, node.body, node.name)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            name = node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            name = target.id if isinstance(target, ast.Name) else ""
        if name and node.end_lineno:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            yield Piece(path, first, node.end_lineno, "\n".join(lines[first - 1 : node.end_lineno]), name, owner)


def show(pieces: Sequence[Piece], texts: Mapping[str, str]) -> str:
    """File by file, under its docstring and imports."""
    blocks = []
    for path in dict.fromkeys(piece.path for piece in pieces):
        own = sorted((piece for piece in pieces if piece.path == path), key=lambda piece: piece.first)
        parts, owner = [_notes(texts[path]), "\n".join(_imports(texts[path]))] if own[0].name else [], ""
        for piece in own:
            parts.append(f"class {piece.owner}:\n{piece.text}" if piece.owner not in ("", owner) else piece.text)
            owner = piece.owner
        code = "\n\n".join(filter(None, parts)).rstrip()
        blocks.append(f"{path}:\n```{'python' * path.endswith('.py')}\n{code}\n```")
    return "\n".join(blocks)


def apply_reply(reply: str, pieces: Sequence[Piece], texts: Mapping[str, str]) -> dict[str, str]:
    """The new text of each file that the reply changes. It can replace only what it was shown."""
    replaced: dict[Piece, str] = {}
    additions: dict[str, list[str]] = {}
    for block in FENCED.finditer(reply):
        # A reply that was cut off holds only a part of its code.
        if not block[0].endswith("```"):
            break
        code = textwrap.dedent(block[2]).strip("\n")
        # The file that was named last is the likeliest to be meant.
        nearest = sorted(pieces, key=lambda piece: -reply.rfind(piece.path.rpartition("/")[2], 0, block.end()))
        written = [new for new in pieces_of("reply.py", code) if new.name]
        pairs = [(old, new) for new in written if (old := _replaced_by(new, nearest))]
        changed = [(old, new) for old, new in pairs if not _same_code(old.text, new.text)]
        for old, new in changed:
            replaced[old] = textwrap.indent(textwrap.dedent(new.text), margin_of(old.text))
        if changed:
            # What the new code brings along and uses: helpers and constants, and imports.
            used, known = set().union(*(new.words for _, new in changed)), texts[changed[0][0].path]
            helpers = [n.text for n in written if n.name in used and not n.owner and n.name not in names_in(known)]
            lacking = used - {"from", "import", "as", *names_in(" ".join(_imports(known)))}
            imports = [line for line in _imports(code) if lacking.intersection(names_in(line))]
            additions.setdefault(changed[0][0].path, []).extend([*imports, *(f"\n\n{text}" for text in helpers)])
        elif not pairs and (whole := next((piece for piece in nearest if not piece.name), None)):
            replaced[whole] = f"{code}\n"
    edited: dict[str, list[str]] = {}
    for old in sorted(replaced, key=lambda piece: -piece.first):
        lines = edited.setdefault(old.path, texts[old.path].split("\n"))
        lines[old.first - 1 : old.last] = replaced[old].split("\n")
    for path, added in additions.items():
        place = _end_of_imports(texts[path])
        edited[path][place:place] = added
    return {path: text for path, lines in edited.items() if (text := "\n".join(lines)) != texts[path]}


def replace_line(reply: str, path: str, number: int, texts: Mapping[str, str]) -> dict[str, str]:
    """The file with the reply's first line of code at that number, if it is then other Python than before."""
    block = FENCED.search(reply)
    written = (block[2] if block else reply).strip().partition("\n")[0].strip("` ")
    lines = texts[path].split("\n")
    lines[number - 1] = margin_of(lines[number - 1]) + written
    with suppress(*UNREADABLE):
        if written and ast.dump(ast.parse(text := "\n".join(lines))) != ast.dump(ast.parse(texts[path])):
            return {path: text}
    return {}


def margin_of(code: str) -> str:
    return code[: len(code) - len(code.lstrip())]


def _replaced_by(new: Piece, pieces: Sequence[Piece]) -> Piece | None:
    named = [old for old in pieces if old.name == new.name]
    return min(named, key=lambda old: old.owner != new.owner, default=None)


def _same_code(old: str, new: str) -> bool:
    with suppress(*UNREADABLE):
        return ast.dump(ast.parse(textwrap.dedent(old))) == ast.dump(ast.parse(textwrap.dedent(new)))
    return False


def _notes(text: str) -> str:
    """The strings that stand alone at the top level of a Python file, which say what it is meant to do."""
    strings = [node.value for node in ast.parse(text).body if isinstance(node, ast.Expr)]
    notes = "\n".join(str(each.value) for each in strings if isinstance(each, ast.Constant))[:_NOTE_CHARACTERS]
    return "\n".join(f"# {line}" for line in notes.splitlines() if line.strip())


def _imports(text: str) -> list[str]:
    with suppress(*UNREADABLE):
        return [ast.unparse(node) for node in ast.parse(text).body if isinstance(node, ast.Import | ast.ImportFrom)]
    return []


def _end_of_imports(text: str) -> int:
    """The number of the last line of those that open the file, or of its docstring."""
    end = 0
    for node in ast.parse(text).body:
        if not isinstance(node, ast.Import | ast.ImportFrom) and not (isinstance(node, ast.Expr) and not end):
            break
        end = node.end_lineno or end
    return end
