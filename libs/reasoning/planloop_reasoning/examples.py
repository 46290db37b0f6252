"""The examples in a request for code, and a script that tries the code on them."""

import ast
import builtins
from contextlib import suppress
from dataclasses import astuple, dataclass
from itertools import pairwise

from planloop_reasoning.programs import UNREADABLE, definitions

_JSON_CONSTANTS = {"true": "True", "false": "False", "null": "None"}
_NEAR_CHARACTERS = 200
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


def cases_in(text: str, code: str) -> list[Case]:
    """The lines that are Python and compare a call with a literal: doctests, asserts and bare comparisons."""
    cases = []
    for line, following in pairwise(line.strip().removesuffix('"""') for line in [*text.splitlines(), ""]):
        statement = line.removeprefix(">>>").strip()
        shown = _case(f"{statement} == {following}") if line.startswith(">>>") else None
        cases.append(shown or (_case(statement) if following != "False" else None))
    foreign = set(dir(builtins)) - set(definitions(code))
    return [case for case in dict.fromkeys(cases) if case and case.call.partition("(")[0] not in foreign]


def is_stated_in(case: Case, request: str) -> bool:
    """Whether the request holds its arguments and then its result, close together."""
    call = ast.parse(case.call, mode="eval").body
    assert isinstance(call, ast.Call)
    *arguments, result = map(_bare, [*map(ast.unparse, _arguments(call)), case.expected])
    text = _bare(request)
    for start in range(len(text)):
        if arguments and text.startswith(arguments[0], start):
            near = text[start : start + len("".join(arguments) + result) + _NEAR_CHARACTERS]
            for argument in arguments:
                near = near.partition(argument)[2]
            if result in near:
                return True
    return False


def trial_script(code: str, cases: list[Case]) -> str:
    """Its last line of output is a JSON list of what went wrong."""
    return f"code, examples = {code!r}, {[astuple(case) for case in cases]!r}\n{_TRIAL}"


def _case(source: str) -> Case | None:
    with suppress(*UNREADABLE):
        match ast.parse(source).body:
            case [ast.Assert(test) | ast.Expr(test)]:
                return _compared(test, source)
    return None


def _compared(test: ast.expr, source: str) -> Case | None:
    """Raises unless the arguments and the result are literals."""
    match test:
        case ast.Compare(ast.Call(ast.Name()) as call, [ast.Eq()], [result]):
            for argument in _arguments(call):
                ast.literal_eval(argument)
            expected = ast.literal_eval(_JSON_CONSTANTS.get(ast.unparse(result), result))
            return Case(ast.get_source_segment(source, call) or "", repr(expected))
    return None


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _bare(text: str) -> str:
    return "".join(text.casefold().replace('"', "").replace("'", "").split())
