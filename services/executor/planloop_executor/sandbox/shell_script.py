"""A command as a script for `sh`, with the values of its references in variables and never in its text."""

import re
import shlex
from collections.abc import Sequence

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes
from planloop_contracts.references import Code, text_of
from planloop_runtime.sandbox.layout import JOB_FOLDER

_PLACE = "\0"
_TOKEN = re.compile(
    r"""\\[^\0]|\$\(\(|\)\)|\$\(|<<-?[ \t]*(?P<quote>['"\\]?)(?P<ending>\w+)['"]?|(?<![^\s;])#|.""", re.DOTALL
)
_SUMS = "$(("


def script_files(command: Code, preamble: Sequence[str]) -> dict[str, bytes]:
    """The job folder's files. The command keeps its line numbers, which the shell's errors give."""
    values = [text_of(part.value) for part in command.parts if not isinstance(part, str)]
    if any(_PLACE in text for text in (*values, *(part for part in command.parts if isinstance(part, str)))):
        raise PlanloopError("bad_arguments", "a command cannot hold a NUL byte; save that value as a file")
    source = "".join(part if isinstance(part, str) else _PLACE for part in command.parts)
    first, *pieces = source.removeprefix("\ufeff").replace("\r\n", "\n").split(_PLACE)
    surroundings = _surroundings(_PLACE.join([first, *pieces])) if values else []
    uses = (_use(f"planloop_{number}", *pair) for number, pair in enumerate(zip(values, surroundings, strict=True)))
    script = first + "".join(use + piece for use, piece in zip(uses, pieces, strict=True))
    assignments = [f"planloop_{number}={shlex.quote(value)}" for number, value in enumerate(values)]
    return {
        "preamble": as_bytes("\n".join([*preamble, *assignments, ""])),
        "command": as_bytes(f". {JOB_FOLDER}/preamble; {script}\n"),
    }


def _use(variable: str, value: str, surrounding: str) -> str:
    """A wrong guess at the surrounding quotes would give the wrong text, but never run the value."""
    if surrounding == _SUMS and not re.fullmatch(r"\s*-?\d+\s*", value, re.ASCII):
        raise PlanloopError("bad_arguments", f"a reference in $((...)) must be a whole number, not {value[:40]!r}")
    if surrounding == "<<'":
        raise PlanloopError("bad_arguments", "a reference cannot stand in a here-document whose ending is in quotes")
    return {"'": "'\"${%s}\"'", '"': "${%s}", "<<": "${%s}", _SUMS: "${%s}"}.get(surrounding, '"${%s}"') % variable


def _surroundings(source: str) -> list[str]:
    """For each place of a reference, the innermost quote, bracket, comment or here-document that is open there."""
    found: list[str] = []
    stack, documents, at = [""], list[re.Match[str]](), 0
    while at < len(source):
        token = _TOKEN.match(source, at)
        assert token
        text = source[at] if stack[-1] in ("'", "#") or (stack[-1] == '"' and token["ending"]) else token[0]
        text = ")" if text == "))" and stack[-1] != _SUMS else text
        at += len(text)
        if text == _PLACE:
            found.append(_SUMS if _SUMS in stack else stack[-1])
        elif text.startswith("<<") and _SUMS not in stack:
            documents.append(token)
        else:
            _follow(stack, text)
        while text == "\n" and documents and stack[-1] not in ("'", '"'):
            opening = documents.pop(0)
            ending = re.compile(rf"^\t*{opening['ending']}$|\Z", re.MULTILINE).search(source, at)
            assert ending
            for before in source[at : ending.start()].split(_PLACE)[:-1]:
                in_sums = before.rfind(_SUMS) > before.rfind("))")
                found.append("<<'" if opening["quote"] else _SUMS if in_sums else "<<")
            at = ending.end()
    return found


def _follow(stack: list[str], token: str) -> None:
    inside = stack[-1]
    if token == {"$(": ")", "(": ")", _SUMS: "))", "#": "\n"}.get(inside, inside):
        stack.pop()
    elif inside not in ("'", "#") and token in ("$(", _SUMS, "`", *(() if inside == '"' else ("'", '"', "(", "#"))):
        stack.append(token)
