"""The examples in a request for code, and a script that tries the code on them."""

import ast
import re
from contextlib import suppress
from dataclasses import astuple, dataclass

from planloop_reasoning.programs import UNREADABLE, definitions

_CALL = re.compile(r"(?<![\w.])[A-Za-z_]\w*\(")
_ARROW = "=->➞→⇒"
_FILLER = " \t`#"
_JSON_CONSTANTS = {"true": "True", "false": "False", "null": "None"}
_LONGEST_VALUE = 1000
_TRIAL = """
import contextlib, io, json, math
def same(got, wanted):
    if isinstance(wanted, float) and isinstance(got, (int, float)):
        return math.isclose(got, wanted, rel_tol=1e-6, abs_tol=1e-9)
    if isinstance(wanted, (list, tuple)) and type(got) is type(wanted):
        return len(got) == len(wanted) and all(map(same, got, wanted))
    return got == wanted
names, misses = {"__name__": "written"}, []
with contextlib.redirect_stdout(io.StringIO()):
    try:
        exec(compile(code, "the code", "exec"), names)
    except BaseException as error:
        misses, examples = [f"loading the code raised {error!r:.200}"], []
    for call, wanted in examples:
        try:
            if not same(got := eval(call, names), eval(wanted)):
                misses.append(f"{call} should give {wanted}, but gave {got!r:.200}")
        except BaseException as error:
            misses.append(f"{call} should give {wanted}, but raised {error!r:.200}")
print("\\n" + json.dumps(misses))
"""


@dataclass(frozen=True)
class Case:
    call: str
    expected: str


def cases_in(request: str, code: str) -> list[Case]:
    """Calls with literal arguments and a literal result, as doctests, asserts or arrows give them."""
    calls = [(name, request[: name.start()].rpartition("\n")[2].strip()) for name in _CALL.finditer(request)]
    shown = [name[0][:-1] for name, lead in calls if lead.endswith("def")]
    functions, cases = shown or definitions(code), []
    for name, lead in calls:
        is_doctest = lead == ">>>"
        if name[0][:-1] not in functions and (shown or not (is_doctest or "_" in name[0])):
            continue
        text = request[name.start() : name.start() + 2 * _LONGEST_VALUE]
        ends = (place + 1 for place, mark in enumerate(text) if mark == ")")
        if end := next((end for end in ends if _is_literal_call(text[:end])), 0):
            rest = text[end:].lstrip(f"{_FILLER}\r\n")
            # One sign alone, other than "=", may be a minus or a comparison.
            arrow = rest[: len(rest) - len(rest.lstrip(_ARROW))].rstrip("-")
            if arrow in (">", ">=") or not (arrow or is_doctest):
                continue
            if expected := _literal_opening(rest[len(arrow) :].lstrip(f"{_FILLER}\r\n").partition("\n")[0]):
                cases.append(Case(text[:end], expected))
    return list(dict.fromkeys(cases))


def is_stated_in(case: Case, request: str) -> bool:
    """Whether the request holds its arguments and then its result, close together."""
    call = ast.parse(case.call, mode="eval").body
    assert isinstance(call, ast.Call)
    *arguments, result = map(_bare, [*map(ast.unparse, _arguments(call)), case.expected])
    text = _bare(request)
    for start in range(len(text)):
        if arguments and text.startswith(arguments[0], start):
            near = text[start : start + len("".join(arguments) + result) + _LONGEST_VALUE // 5]
            for argument in arguments:
                near = near.partition(argument)[2]
            if result in near:
                return True
    return False


def trial_script(code: str, cases: list[Case]) -> str:
    """Its last line of output is a JSON list of what went wrong."""
    return f"code, examples = {code!r}, {[astuple(case) for case in cases]!r}\n{_TRIAL}"


def _literal_opening(line: str) -> str | None:
    """The value that opens the line, unless a calculation goes on from it."""
    line = line[:_LONGEST_VALUE].rstrip()
    for end in range(1, len(line) + 1):
        text, rest = line[:end], line[end:]
        is_aside = rest[:1] == " " and (rest.lstrip()[0].isalpha() or rest.lstrip()[0] == "(")
        if is_aside or rest[:2].rstrip() in ("", ".", ",", ";") or rest.lstrip().startswith(("#", "`", '"""', "'''")):
            with suppress(*UNREADABLE):
                return repr(ast.literal_eval(_JSON_CONSTANTS.get(text, text)))
    return None


def _is_literal_call(text: str) -> bool:
    with suppress(*UNREADABLE):
        if isinstance(call := ast.parse(text, mode="eval").body, ast.Call) and isinstance(call.func, ast.Name):
            for argument in _arguments(call):
                ast.literal_eval(argument)
            return True
    return False


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _bare(text: str) -> str:
    return "".join(text.casefold().replace('"', "").replace("'", "").split())
