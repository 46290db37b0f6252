"""What a model is asked so that it mends code: to rewrite the likeliest pieces, and to write one line anew."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.code.repair.pieces import Piece, apply_reply, margin_of, pieces_of, replace_line, show
from planloop_executor.tools.code.repair.suspects import error_of, failing_tests, rank
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import Prompt, load_prompt
from planloop_workspace.code import is_test

_ROOMS = (2, 12)
"""The characters of code that the first prompt shows, and the last, for each of the profile's `result_tokens`."""
_TEST_CHARACTERS = 1200
_SHORT_PIECE = 600
_LINES = 12
_GAP = "<MISSING LINE>"


@dataclass(frozen=True)
class RepairPrompt:
    model: Model
    prompt: Prompt
    max_tokens: int
    changes_in: Callable[[str], dict[str, str]]
    """Takes a reply, and gives the new text of each file that it changes."""


def repair_prompts(
    texts: Mapping[str, str], kept: set[str], output: str, problem: str, model: Model
) -> list[RepairPrompt]:
    """A small model copies the bug that it is shown, but often writes the right line where it sees a gap."""
    pieces = [piece for path, text in texts.items() for piece in pieces_of(path, text)]
    tests = [piece for piece in pieces if is_test(piece.path)]
    code = [piece for piece in pieces if not is_test(piece.path) and piece.path not in kept]
    if not (suspects := rank(code, tests, output, problem)):
        raise PlanloopError("not_fixed", "the workspace has no code that may be changed")
    failing = failing_tests(tests, output)

    def test_of(piece: Piece) -> Piece | None:
        return min(failing, key=lambda test: (piece.name not in test.words, len(test.text)), default=None)

    def rewrite(asked: Model, room: int) -> RepairPrompt:
        shown, test = (
            _fitting(suspects, min(room * asked.profile.result_tokens, asked.context_tokens)),
            test_of(suspects[0]),
        )
        prompt = load_prompt(__package__, "fix_code").fill(
            code=show(shown[::-1], texts),
            failure=_quoted(test, "It fails this test, which is right") + error_of(test, output),
            problem=problem,
            unit="function" if shown[0].name else "file, whole and after its name,",
        )
        tokens = 100 + sum(len(piece.text) for piece in shown) // 2
        return RepairPrompt(asked, prompt, tokens, partial(apply_reply, pieces=shown, texts=texts))

    def fill(piece: Piece, number: int) -> RepairPrompt:
        lines = piece.text.split("\n")
        lines[number - piece.first] = margin_of(lines[number - piece.first]) + _GAP
        used = [other for other in code if other.name in piece.words - {piece.name} and len(other.text) < _SHORT_PIECE]
        prompt = load_prompt(__package__, "fill_line").fill(
            test=_quoted(test_of(piece), "This test must pass") or problem,
            code=show([*used[:3], replace(piece, text="\n".join(lines))], texts),
        )
        return RepairPrompt(model, prompt, 60, partial(replace_line, path=piece.path, number=number, texts=texts))

    gaps = [(piece, number) for piece in suspects[:_LINES] for number in _lines_of(piece, texts[piece.path], output)]
    narrow, wide = (rewrite(model, room) for room in _ROOMS)
    prompts = [narrow, *(fill(*gap) for gap in gaps[:_LINES]), *([wide] if wide.prompt != narrow.prompt else [])]
    return [*prompts, rewrite(model.stronger, _ROOMS[-1])] if model.stronger else prompts


def _fitting(suspects: Sequence[Piece], room: int) -> list[Piece]:
    shown: list[Piece] = []
    for piece in suspects:
        if not shown or len(piece.text) <= room:
            shown.append(piece)
            room -= len(piece.text)
    return shown


def _quoted(test: Piece | None, title: str) -> str:
    return f"{title}:\n```\n{test.text[:_TEST_CHARACTERS]}\n```\n" if test else ""


def _lines_of(piece: Piece, text: str, output: str) -> Iterator[int]:
    """Those of a Python function that work something out. A line that the traceback quotes comes first."""
    if piece.name:
        working = ast.Call | ast.Compare | ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.Subscript | ast.AugAssign
        nodes = (node for node in ast.walk(ast.parse(text)) if isinstance(node, working | ast.Return))
        numbers = {node.lineno for node in nodes if piece.first < node.lineno <= piece.last}
        lines = text.split("\n")
        yield from sorted(numbers, key=lambda number: (lines[number - 1].strip() not in output, number))
