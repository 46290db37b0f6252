"""Finds the Python code in a model's reply."""

import ast
import re

FENCED = re.compile(r"^[ \t]*```[ \t]*(\w*)[^\n]*\n(.*?)(?:^[ \t]*```|\Z)", re.S | re.M)
"""A block's language, and its code."""
UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def code_in(reply: str, request: str) -> str:
    """The reply's code, after any imports and helpers that the request showed and the reply left out."""
    blocks = _python_blocks(reply) or [reply]
    code = max(blocks, key=lambda block: (bool(definitions(block)), len(block))).strip("\n")
    written = {_label(node) for node in _statements(code)}
    shown = [
        ast.get_source_segment(block, node) or ""
        for block in _python_blocks(request)
        for node in _statements(block)
        if _label(node) not in (None, *written) and not _is_stub(node)
    ]
    return "\n\n".join([*shown, code]) if written else code


def is_finished(reply: str) -> bool:
    return reply.count("```") >= 2


def syntax_fault(code: str) -> str | None:
    try:
        ast.parse(code)
    except UNREADABLE as error:
        return f"it is not valid Python: {error}"
    return None


def _python_blocks(text: str) -> list[str]:
    return [block for language, block in FENCED.findall(text) if language.lower() in ("", "py", "python", "python3")]


def _statements(code: str) -> list[ast.stmt]:
    return [] if syntax_fault(code) else ast.parse(code).body


def names_in(text: str) -> list[str]:
    """Each word that could be a name in a program, with its case and underscores."""
    return re.findall(r"\w+", text)


def definitions(code: str) -> list[str]:
    """The names of its functions and classes."""
    return [node.name for node in _statements(code) if isinstance(node, ast.FunctionDef | ast.ClassDef)]


def _label(node: ast.stmt) -> str | None:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.name
    return ast.unparse(node) if isinstance(node, ast.Import | ast.ImportFrom) else None


def _is_stub(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef) and all(isinstance(part, ast.Expr | ast.Pass) for part in node.body)
