"""Writes a formula out so that the library gives Excel's result for it."""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from planloop_workspace.workbooks.calculating.engine import UNUSUAL, CannotCalculate, is_known
from planloop_workspace.workbooks.calculating.functions import MAKE_LISTS, PASS_LISTS_ON, TAKES_ONE_VALUE
from planloop_workspace.workbooks.formulas import plain_name

Node = dict[str, Any]
_STRING = re.compile(r'"(?:[^"]|"")*"')
_OPERAND = re.compile(r"_operand(\d+)_")
_COMPARISONS = {"=", "<>", "<", ">", "<=", ">="}
_SEE_15_DIGITS = {"CONCAT", "CONCATENATE", "INT", "LEFT", "LEN", "MID", "RIGHT", "SUBSTITUTE", "TEXTJOIN", "TRIM"}
_NUMBER_FORMAT = r"[-+($€£ ]*[#,]*0+(?:\.0*#*)?[%)$€£ ]*"
_KNOWN_FORMAT = re.compile(rf'"(?:{_NUMBER_FORMAT}(?:;{_NUMBER_FORMAT})*|(?:\[h\])?[ymdhs /:.,-]+(?:AM/PM)?)"', re.I)
"""The library passes over what it does not know in a format."""


class Template(NamedTuple):
    text: str
    """A formula for the library, with {0}, {1} and so on for its ranges."""
    single: frozenset[int]
    """The ranges that stand where one value is expected. Excel takes the cell in the formula's row or column."""
    takes_each: bool
    """Whether it calculates a function for each value of a list, which is slow."""


class _Written(NamedTuple):
    text: str
    is_list: bool = False


@functools.lru_cache(4096)
def template(between: tuple[str, ...], several: tuple[bool, ...], is_array: bool) -> Template:
    """`several` says which of the ranges, which stand between the pieces of text, have more than one cell."""
    import formualizer

    strings: list[str] = []

    def set_aside(string: re.Match[str]) -> str:
        strings.append(string[0].replace("{", "{{").replace("}", "}}"))
        return f'"{len(strings) - 1}"'

    text = between[0] + "".join(f"_operand{number}_{piece}" for number, piece in enumerate(between[1:]))
    writer = _Writer(strings, several)
    try:
        written = writer.last(formualizer.parse("=" + _STRING.sub(set_aside, text)).to_dict(), not is_array)
    except (formualizer.ParserError, formualizer.TokenizerError, RecursionError):
        raise CannotCalculate(UNUSUAL) from None
    return Template(f"={written}", frozenset(writer.single), writer.takes_each)


class _Writer:
    """Writes a parsed formula out again. `one` says that a node stands where one value is expected."""

    def __init__(self, strings: Sequence[str], several: Sequence[bool]) -> None:
        self._strings, self._several = strings, several
        self.single: set[int] = set()
        self.takes_each = False

    def last(self, node: Node, one: bool) -> str:
        written = self._write(node, one)
        if node["node_type"] == "BinaryOp" and node["operator"] == "-" and not written.is_list:
            return f"NEAR_ZERO({written.text},{self._write(node['right'], one).text})"
        return written.text

    def _write(self, node: Node, one: bool) -> _Written:
        match node["node_type"]:
            case "Literal":
                value = node["value"]
                is_string = isinstance(value, str) and value.isdigit()
                return _Written(self._strings[int(value)] if is_string else str(value).upper())
            case "Reference" if operand := _OPERAND.fullmatch(node["reference"]):
                number = int(operand[1])
                self.single.update([number] * (one and self._several[number]))
                return _Written(f"{{{number}}}", self._several[number] and not one)
            case "Reference" if node["reference"].startswith("_xlpm."):
                return _Written(node["reference"], any(self._several))
            case "Omitted":
                return _Written("")
            case "Array":
                rows = (",".join(self._write(each, False).text for each in row) for row in node["rows"])
                return _Written("{{" + ";".join(rows) + "}}", True)
            case "UnaryOp" if node["operator"] in "+-%":
                inner, is_list = self._write(node["operand"], one)
                return _Written(f"({inner}%)" if node["operator"] == "%" else f"({node['operator']}{inner})", is_list)
            case "BinaryOp" if node["operator"] not in (",", " "):
                return self._operation(node, one)
            case "Function":
                return self._call(node, one)
        raise CannotCalculate(UNUSUAL)

    def _operation(self, node: Node, one: bool) -> _Written:
        operator: str = node["operator"]
        sides = [self._write(node[side], one and operator != ":") for side in ("left", "right")]
        is_list = operator == ":" or any(side.is_list for side in sides)
        compares_numbers = operator in _COMPARISONS and not is_list and not any(s.text[:1] == '"' for s in sides)
        texts = [_shown(side) if compares_numbers or operator == "&" else side.text for side in sides]
        return _Written(f"({operator.join(texts)})", is_list)

    def _call(self, node: Node, one: bool) -> _Written:
        name = plain_name(node["name"])
        if name == "SINGLE":
            return self._write(node["args"][0], True)
        single = TAKES_ONE_VALUE.get(name, ())
        given = [self._write(each, one and position in single) for position, each in enumerate(node["args"])]
        texts = [_shown(each) if name in _SEE_15_DIGITS else each.text for each in given]
        lists = [position for position, each in enumerate(given) if each.is_list]
        if not is_known(node["name"]) or (lists and name not in TAKES_ONE_VALUE):
            raise CannotCalculate(f"uses the function {name}")
        lists = [] if one and name in ("ROW", "COLUMN") else lists
        if name == "TEXT" and not _KNOWN_FORMAT.fullmatch(texts[-1] if texts else ""):
            raise CannotCalculate("uses TEXT with an unusual format")
        if name in PASS_LISTS_ON and not (name in ("CHOOSE", "IFERROR") and 0 in lists):
            return _Written(f"{node['name']}({','.join(texts)})", bool(lists))
        if for_each := [str(position) for position in lists if position in single]:
            self.takes_each = True
            return _Written(f'FOR_EACH("{node["name"]}","{" ".join(for_each)}",{",".join(texts)})', True)
        return _plain_call(name, node["name"], texts, bool(lists))


def _plain_call(name: str, written: str, given: Sequence[str], has_list: bool) -> _Written:
    if name in ("FLOOR", "CEILING") and len(given) == 2:
        return _Written(f"({name}(AS_SHOWN({given[0]}/{given[1]}),1)*{given[1]})")
    if name in ("ROW", "COLUMN") and has_list:
        size = f"ROWS({given[0]}),1" if name == "ROW" else f"1,COLUMNS({given[0]})"
        return _Written(f"SEQUENCE({size},{name}({given[0]}))", True)
    is_nearest = name == "LOOKUP" or (name == "MATCH" and not {"0.0", "FALSE", ""} & set(given[2:]))
    if is_nearest and len(given) > 1 and given[1].startswith("("):
        # Excel passes over the errors in a list that is worked out, and the library stops at them.
        raise CannotCalculate(UNUSUAL)
    is_line = name == "INDEX" and bool({"", "0.0"} & set(given[1:]))
    return _Written(f"{written}({','.join(given)})", name in MAKE_LISTS or is_line)


def _shown(written: _Written) -> str:
    is_constant = not written.text or written.text[0] == '"' or written.text[0].isdigit()
    return written.text if written.is_list or is_constant else f"AS_SHOWN({written.text})"
