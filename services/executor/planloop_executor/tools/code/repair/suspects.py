"""Which pieces of code a test run's failures point at."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from planloop_executor.tools.code.repair.pieces import Piece
from planloop_reasoning.programs import names_in

_FAILURE = re.compile(r"^\W*(?:FAILED|FAIL|ERROR|not ok)\b(?! \()\W*((?:\d+ - )?.*?)(?: - .*)?$", re.MULTILINE)
_ERROR = re.compile(r"^(?:E  .*|\w*(?:Error|Exception)\b.*)", re.MULTILINE)
_HEADING = re.compile(r"^(?:FAIL: |ERROR: |_{3,} )", re.MULTILINE)
_PLACE = re.compile(r'([\w./-]+\.\w+)(?:", line |:)(\d+)')
_DEPTH = 4
_MAX_TESTS = 300
_ERROR_CHARACTERS = 700


def failures_in(output: str) -> set[str]:
    """The tests that fail, whether by an assertion or an error, and whatever its message."""
    return set(_FAILURE.findall(output))


def errors_in(output: str) -> str:
    lines = list(dict.fromkeys(line.removeprefix("E  ").strip()[:200] for line in _ERROR.findall(output)))
    return "\n".join(lines)[:_ERROR_CHARACTERS] or output[-_ERROR_CHARACTERS:].strip()


def error_of(test: Piece | None, output: str) -> str:
    """From that test's own part of the output, where the runner gives each one a part."""
    parts = _HEADING.split(output)[1:]
    return errors_in(next((part for part in parts if test and test.name in part.partition("\n")[0]), output))


def failing_tests(tests: Sequence[Piece], output: str) -> list[Piece]:
    """By their names, or else, in a language whose files are not cut up, by their files'."""
    named = set(names_in(" ".join(failures_in(output))))
    whole = [test for test in tests if not test.name and PurePosixPath(test.path).name in output]
    return [test for test in tests if test.name.startswith("test") and test.name in named] or whole


def rank(code: Sequence[Piece], tests: Sequence[Piece], output: str, problem: str) -> list[Piece]:
    """Those that a traceback or the problem names, and that failing tests use and passing ones do not, come first."""
    by_name: dict[str, list[Piece]] = defaultdict(list)
    for piece in (*code, *(test for test in tests if test.name and not test.name.startswith("test"))):
        # Using a class uses its special methods, and its fields.
        is_implied = piece.owner and (piece.name.startswith("__") or "def " not in piece.text)
        by_name[piece.owner if is_implied else piece.name or PurePosixPath(piece.path).stem].append(piece)
    failing = failing_tests(tests, output)
    passing = [test for test in tests if test.name.startswith("test") and test not in failing][:_MAX_TESTS]
    in_failing, in_passing = (
        Counter(piece for test in group for piece in _reached_from(test, by_name))
        for group in (failing[:_MAX_TESTS], passing)
    )
    places, words = _PLACE.findall(output), {word for word in names_in(problem.lower()) if len(word) > 2}
    raised_at = [place for part in _HEADING.split(output)[1:] for place in _PLACE.findall(part)[-1:]]

    def is_among(piece: Piece, lines: list[tuple[str, str]]) -> bool:
        return any(path.endswith(piece.path) and piece.first <= int(line) <= piece.last for path, line in lines)

    def score(piece: Piece) -> float:
        uses = in_failing[piece] / math.sqrt(max(len(failing), 1) * max(in_failing[piece] + in_passing[piece], 1))
        traced = is_among(piece, places) + is_among(piece, raised_at) / 2
        own = {
            stem := PurePosixPath(piece.path).stem.lower(),
            *names_in(f"{piece.name.lower()} {stem}".replace("_", " ")),
        }
        return uses + traced + (piece.name.lower() in words) + 0.2 * len(own & words)

    scores = {piece: score(piece) for piece in code}
    return sorted([piece for piece in code if scores[piece]] or code, key=lambda piece: -scores[piece])


def _reached_from(test: Piece, by_name: dict[str, list[Piece]]) -> set[Piece]:
    reached: set[Piece] = set()
    latest = {test}
    for _ in range(_DEPTH):
        latest = {piece for user in latest for word in user.words for piece in by_name.get(word, ())} - reached
        reached |= latest
    return reached
