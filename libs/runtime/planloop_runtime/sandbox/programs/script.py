"""Runs a step's Python code, with the values of its references bound and not pasted."""

import ast
import atexit
import builtins
import errno
import marshal
import os
import re
import site
import sys
import types
from contextlib import suppress
from typing import Any

from planloop_runtime.sandbox.programs.limits import OUT_OF_MEMORY, OUT_OF_SPACE, restrict

READ_LIST = ".planloop_cache/read"
"""Where it leaves the paths of the files that the code read, parted by NUL. No cache goes back to the workspace."""
_FILE_NAME = "<code>"
_MARK = re.compile(r"__reference_(\d+)__")
_FILL = "__fill_references__"


def mark(index: int) -> str:
    """Stands for a value in source text. It is a name where it is bare, and harmless inside any string."""
    return f"__reference_{index}__"


class _StringFiller(ast.NodeTransformer):
    """Turns each string literal that holds marks into a call that puts the values in."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return self._filled(node, "")

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        self.generic_visit(node)
        node.values = [
            ast.FormattedValue(part, -1, None) if isinstance(part, ast.Call) else part for part in node.values
        ]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.Mod):
            node.left = self._filled(node.left, "%")
        return self._visit_unfilled(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr in ("format", "format_map"):
            node.value = self._filled(node.value, "{}")
        return self._visit_unfilled(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return self._visit_unfilled(node)

    def _visit_unfilled(self, node: ast.AST) -> ast.AST:
        is_filled = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == _FILL
        return node if is_filled else self.generic_visit(node)

    def _filled(self, node: ast.expr, doubled: str) -> ast.expr:
        """`doubled` holds the characters that a format string would act on, were they left single in a value."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes) and _MARK.search(repr(node.value)):
            return ast.copy_location(ast.Call(ast.Name(_FILL, ast.Load()), [node, ast.Constant(doubled)], []), node)
        return node


def _bind(values: list[object]) -> None:
    def text(index: int, doubled: str) -> str:
        if not isinstance(value := values[index], str):
            import json

            value = json.dumps(value, ensure_ascii=False)
        for character in doubled:
            value = value.replace(character, character * 2)
        return value

    def fill(literal: str | bytes, doubled: str) -> str | bytes:
        source = literal if isinstance(literal, str) else literal.decode(errors="surrogateescape")
        filled = _MARK.sub(lambda found: text(int(found[1]), doubled), source)
        return filled if isinstance(literal, str) else filled.encode(errors="surrogateescape")

    vars(builtins).update({mark(index): value for index, value in enumerate(values)} | {_FILL: fill})


def _list_reads() -> None:
    """A file counts as read if the code opens it for reading, or moves it, while it still holds what it came with."""
    root = os.getcwd() + os.sep  # noqa: PTH109
    was_read: dict[str, bool] = {}

    def note(path: str | bytes | int, is_read: bool) -> None:
        if not isinstance(path, int) and (name := os.path.abspath(os.fsdecode(path))).startswith(root):  # noqa: PTH100
            was_read.setdefault(name.removeprefix(root), is_read)

    def hear(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and (args[2] & (os.O_TRUNC | os.O_EXCL) or not args[2] & os.O_WRONLY):
            note(args[0], not args[2] & (os.O_TRUNC | os.O_EXCL))
        elif event == "os.rename":
            note(args[0], True)
            note(args[1], False)
        elif event in ("os.remove", "os.truncate", "sqlite3.connect"):
            note(args[0], event == "sqlite3.connect")

    def save() -> None:
        listed = os.fsencode("\0".join(name for name, is_read in was_read.items() if is_read))
        with suppress(OSError):
            os.makedirs(root + READ_LIST.rpartition("/")[0], exist_ok=True)  # noqa: PTH103
            with open(root + READ_LIST, "wb") as file:  # noqa: PTH123
                file.write(listed)

    sys.addaudithook(hear)
    atexit.register(save)


def _report(error: BaseException, source: str) -> None:
    """Prints the traceback as the code's author knows it: their lines, and none of this file's or a library's."""
    import traceback

    lines = re.split(r"\r\n?|\n", source)
    places = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILE_NAME]
    summary = "".join(traceback.format_exception_only(error))
    if isinstance(error, SyntaxError) and error.filename == _FILE_NAME:
        places.append(error.lineno or 1)
        summary = f"{type(error).__name__}: {error.msg}"
    shown = [f"line {line}: {lines[line - 1].strip()[:200]}" for line in places[-5:] if 0 < line <= len(lines)]
    print(_MARK.sub("{{...}}", "\n".join(["", *shown, summary[:1000]])), file=sys.__stderr__)


def main() -> None:
    restrict()
    source = ""
    try:
        source, values = marshal.load(sys.stdin.buffer)
        tree = ast.parse(source, _FILE_NAME)
        if values:
            _bind(values)
            tree = ast.fix_missing_locations(_StringFiller().visit(tree))
        site.setquit()
        sys.path.insert(0, "")
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        module.__file__ = f"{os.getcwd()}/{_FILE_NAME}"  # noqa: PTH109 (pathlib is slow to import)
        _list_reads()
        exec(compile(tree, _FILE_NAME, "exec"), vars(module))
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOMEM:
            sys.exit(OUT_OF_MEMORY)
        _report(error, source)
        sys.exit(OUT_OF_SPACE if isinstance(error, OSError) and error.errno in (errno.EFBIG, errno.ENOSPC) else 1)


if __name__ == "__main__":
    main()
