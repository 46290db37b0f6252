"""Code on request: the examples in the request, the code in a reply, and a script that tries the two together."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass

_FENCED = re.compile(r"^[ \t]*```[ \t]*(\w*)[^\n]*\n(.*?)(?:^[ \t]*```|\Z)", re.S | re.M)
_LINK = (
    r"[\s`#]*(?:={1,3}>?|-+>|[➞→⇒]|,?\s*(?:the\s+(?:output|result)\s+)?(?:(?:should|must|will)\s+)?"
    r"(?:returns?|gives?|be|is|equals?)|(?:output|result)\s*:)[\s`#]*(?:=?>\s*)?"
)
_CALL = re.compile(r"(?<![\w.])[A-Za-z_]\w*\(")
_NAMED_INPUT = re.compile(r"\b(?:for|input\s*:|given)\s+(?=\w+\s*=[^=])", re.I)
_SPELLINGS = {"true": "True", "false": "False", "null": "None"}
_UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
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


def code_in(reply: str, request: str) -> str:
    """The reply's code, after any imports and helpers that the request showed and the reply left out."""
    blocks = _python_blocks(reply) or [reply]
    code = max(blocks, key=lambda block: (bool(_definitions(block)), len(block))).strip("\n")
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


def cases_in(request: str, code: str) -> list[Case]:
    """Calls with literal arguments and a literal result, as doctests, asserts, arrows or sentences give them."""
    shown = re.findall(r"\bdef (\w+)\(", request)
    functions = shown or _definitions(code)
    cases = []
    for name in _CALL.finditer(request):
        line = request[request.rfind("\n", 0, name.start()) + 1 : name.start()]
        is_doctest = line.strip() == ">>>"
        if name[0][:-1] in functions or (not shown and (is_doctest or "_" in name[0])):
            for end in _ends(request, name.end(), r"\)"):
                if _is_literal_call(call := request[name.start() : end + 1]):
                    cases.append(_case(call, request[end + 1 :], rf"{_LINK}|[ \t]*\r?\n\s*" if is_doctest else _LINK))
                    break
    for start in _NAMED_INPUT.finditer(request) if functions else ():
        for end in _ends(request, start.end(), _LINK):
            arguments = re.sub(r"(^|,)\s*\w+\s*=", r"\1", request[start.end() : end])
            if _is_literal_call(call := f"{functions[-1]}({arguments.strip()})"):
                cases.append(_case(call, request[end:], _LINK))
                break
    return list(dict.fromkeys(case for case in cases if case))


def trial_script(code: str, cases: list[Case]) -> str:
    """Its last line of output is a JSON list of what went wrong."""
    return f"code, examples = {code!r}, {[astuple(case) for case in cases]!r}\n{_TRIAL}"


def syntax_fault(code: str) -> str | None:
    try:
        ast.parse(code)
    except _UNREADABLE as error:
        return f"it is not valid Python: {error}"
    return None


def _case(call: str, rest: str, link: str) -> Case | None:
    if not (linked := re.match(link, rest, re.I)):
        return None
    line = rest[linked.end() :].partition("\n")[0][:1000]
    for ending in re.finditer(r"""\s*(?:$|#|`|"{3}|'{3}|[.,;](?:\s|$)|\s(?=[A-Za-z(]))""", line):
        text = line[: ending.start()]
        with suppress(*_UNREADABLE):
            return Case(call, repr(ast.literal_eval(_SPELLINGS.get(text, text))))
    return None


def _ends(text: str, start: int, pattern: str) -> Iterator[int]:
    return (found.start() for found in re.compile(pattern, re.I).finditer(text, start, start + 1000))


def _is_literal_call(text: str) -> bool:
    with suppress(*_UNREADABLE):
        if isinstance(call := ast.parse(text, mode="eval").body, ast.Call):
            for argument in [*call.args, *(keyword.value for keyword in call.keywords)]:
                ast.literal_eval(argument)
            return True
    return False


def _python_blocks(text: str) -> list[str]:
    return [block for language, block in _FENCED.findall(text) if language.lower() in ("", "py", "python", "python3")]


def _statements(code: str) -> list[ast.stmt]:
    return [] if syntax_fault(code) else ast.parse(code).body


def _definitions(code: str) -> list[str]:
    return [node.name for node in _statements(code) if isinstance(node, ast.FunctionDef | ast.ClassDef)]


def _label(node: ast.stmt) -> str | None:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.name
    return ast.unparse(node) if isinstance(node, ast.Import | ast.ImportFrom) else None


def _is_stub(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef) and all(isinstance(part, ast.Expr | ast.Pass) for part in node.body)
