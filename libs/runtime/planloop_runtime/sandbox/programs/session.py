"""Runs pieces of Python one after another, with the same variables. A tool is a function that asks the executor.

Each message is JSON after four bytes of length.
"""

import ast
import io
import json
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from planloop_runtime.sandbox.programs.limits import OUT_OF_MEMORY, restrict

LENGTH_BYTES = 4
_FILE_NAME = "<code>"


class ToolError(Exception):
    pass


class _Answered(BaseException):
    """Not an Exception, so that the code's own `except` lets it pass."""


def framed(message: object, ascii_only: bool = True) -> bytes:
    data = json.dumps(message, ensure_ascii=ascii_only, allow_nan=False, default=_plain).encode()
    return len(data).to_bytes(LENGTH_BYTES) + data


def _plain(value: Any) -> object:
    if isinstance(value, set | range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


class _Line:
    def __init__(self) -> None:
        # Whatever else reads or writes the standard streams, a child process too, must not get in between.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def receive(self) -> Any:
        return json.loads(self._input.read(int.from_bytes(self._input.read(LENGTH_BYTES))))

    def send(self, **message: object) -> None:
        self._output.write(framed(message, ascii_only=False))
        self._output.flush()


def _function_for(line: _Line, tool: str, parameters: list[str]) -> Callable[..., Any]:
    def call(*values: object, **named: object) -> Any:
        if len(values) > len(parameters):
            raise TypeError(f"{tool} takes only ({', '.join(parameters)})")
        line.send(tool=tool, args=dict(zip(parameters, values, strict=False)) | named)
        if "error" in (reply := line.receive()):
            raise ToolError(reply["error"])
        return reply["result"]

    return call


def _final_answer(answer: object) -> None:
    raise _Answered(answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False, default=_plain))


def _run(source: str, variables: dict[str, Any]) -> None:
    """As in a notebook, the value of the last line is printed."""
    tree = ast.parse(source, _FILE_NAME)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, _FILE_NAME, "exec"), variables)
    value = (
        eval(compile(ast.Expression(last.value), _FILE_NAME, "eval"), variables) if isinstance(last, ast.Expr) else None
    )
    if value is not None:
        print(value)


def _described(error: BaseException) -> str:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILE_NAME]
    return f"{f'line {lines[0]}: ' if lines else ''}{type(error).__name__}: {error}"


def _clean(text: str, characters: int | None = None) -> str:
    if characters and len(text) > characters:
        half = characters // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"
    return text.encode(errors="replace").decode()


def main() -> None:
    restrict()
    line = _Line()
    setup = line.receive()
    functions = {name: _function_for(line, tool, parameters) for name, (tool, parameters) in setup["tools"].items()}
    variables: dict[str, Any] = {"__name__": "__main__", "json": json}
    while True:
        source, printed, ending = line.receive(), io.StringIO(), {}
        variables |= functions | {"final_answer": _final_answer, "ToolError": ToolError}
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                _run(source, variables)
        except _Answered as answered:
            ending = {"answer": _clean(answered.args[0])}
        except MemoryError:
            sys.exit(OUT_OF_MEMORY)
        except (Exception, SystemExit) as error:
            ending = {"error": _clean(_described(error), setup["characters"])}
        line.send(printed=_clean(printed.getvalue(), setup["characters"]), **ending)


if __name__ == "__main__":
    main()
