"""The library that calculates formulas, Formualizer, with its differences from Excel evened out."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from planloop_workspace.workbooks.areas import Area
from planloop_workspace.workbooks.book import Book, CellError, Scalar, Spot
from planloop_workspace.workbooks.formulas import plain_name, prefix_of

Node = dict[str, Any]
_ERRORS = {"Div": "#DIV/0!", "Na": "#N/A", "Num": "#NUM!", "Ref": "#REF!", "Null": "#NULL!", "Value": "#VALUE!"}
_KINDS = {code: kind for kind, code in _ERRORS.items()}
_STRING = re.compile(r'"(?:[^"]|"")*"')
_OPERAND = re.compile(r"_operand(\d+)_")
_COMPARISONS = {"=", "<>", "<", ">", "<=", ">="}
_TAKE_TEXT = {"CONCAT", "CONCATENATE", "LEFT", "LEN", "MID", "RIGHT", "SUBSTITUTE", "TEXTJOIN", "TRIM"}
_TAKE_ONE_VALUE = {"ABS", "IF", "IFERROR", "INT", "ROUND", "ROUNDDOWN", "ROUNDUP", "TEXT"}
_UNUSUAL = "is of a kind that only a spreadsheet program can calculate"
EMPTY_SHEET = "a sheet with no cells, whose name is too long for Excel"


class CannotCalculate(Exception):
    """Its text says why, as the end of a sentence about a formula."""


class Template(NamedTuple):
    text: str
    """A formula for the library, with {0}, {1} and so on for its ranges."""
    single: frozenset[int]
    """The ranges that stand where one value is expected. Excel takes the cell in the formula's row or column."""


class Engine:
    def __init__(self, book: Book) -> None:
        import formualizer

        settings = formualizer.EvaluationConfig()
        settings.enable_parallel = False
        settings.date_system = "1904" if book.from_1904 else "1900"
        settings.cycle_detection = "runtime"
        mode = formualizer.WorkbookMode.Ephemeral
        self._book = formualizer.Workbook(config=formualizer.WorkbookConfig(mode=mode, eval_config=settings))
        self._book.set_temporal_egress("serial")
        self._book.register_function("AS_SHOWN", _as_shown, min_args=1, max_args=1)
        self._book.register_function("NEAR_ZERO", _near_zero, min_args=2, max_args=2)
        for name in (*(sheet.name for sheet in book.sheets.values()), EMPTY_SHEET):
            self._book.add_sheet(name)

    def set_values(self, top: Spot, values: Iterable[Scalar]) -> None:
        """Down a column."""
        rows = [
            [{"type": "Error", "kind": _KINDS.get(value.code, "Name")} if isinstance(value, CellError) else value]
            for value in values
        ]
        self._book.set_values_batch(top.sheet.name, top.row, top.column, rows)

    def set_formula(self, at: Spot, text: str) -> None:
        try:
            self._book.set_formula(at.sheet.name, at.row, at.column, text)
        except Exception as error:
            raise CannotCalculate("depends on itself" if "#CIRC" in str(error) else _UNUSUAL) from None

    def run(self) -> None:
        try:
            self._book.evaluate_all()
        except Exception as error:
            raise CannotCalculate(f"is among formulas that could not be calculated ({error})") from None

    def filled(self, at: Spot) -> Area:
        """The cells that a formula's result takes."""
        own = Area(at.row, at.column, at.row, at.column)
        spill = self._book.inspect_cell(f"{prefix_of(at.sheet.name)}{own}", include_values=False).cell.spill
        return Area.parse(spill.extent.rpartition("!")[2]) if spill and spill.extent else own

    def result(self, at: Spot) -> Scalar:
        value = self._book.get_value(at.sheet.name, at.row, at.column)
        if isinstance(value, bool | str | float):
            return value
        if not isinstance(value, dict):
            return float(value or 0)
        if value["kind"] == "Circ":
            raise CannotCalculate("depends on itself")
        # #VALUE! is also what the library gives for text that Excel would read as a number or a date.
        if value["kind"] not in _ERRORS or value["kind"] == "Value":
            raise CannotCalculate(f"gives {_ERRORS.get(value['kind'], 'an error')} here, though it may not in Excel")
        return CellError(_ERRORS[value["kind"]])


def _as_shown(value: object) -> object:
    """Excel compares numbers, and turns them into text, at 15 digits, so that 0.1 + 0.2 is 0.3."""
    if isinstance(value, list):
        return [_as_shown(each) for each in value]
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _near_zero(difference: object, part: object) -> object:
    """Excel makes a last subtraction of nearly equal numbers exactly 0."""
    if isinstance(difference, float) and isinstance(part, float) and abs(difference) < abs(part) * 2**-49:
        return 0.0
    return difference


@functools.cache
def _is_known(function: str) -> bool:
    import formualizer

    book = formualizer.Workbook()
    book.add_sheet("S")
    book.set_formula("S", 1, 1, f"={function}()")
    value = book.evaluate_cell("S", 1, 1)
    # CELL and INFO tell of the file and its formats, which the library is not given.
    return plain_name(function) not in ("CELL", "INFO") and not (isinstance(value, dict) and value["kind"] == "Name")


@functools.lru_cache(4096)
def template(between: tuple[str, ...], several: tuple[bool, ...], is_array: bool) -> Template:
    """`several` says which of the ranges, which stand between the pieces of text, have more than one cell."""
    import formualizer

    strings: list[str] = []

    def set_aside(string: re.Match[str]) -> str:
        strings.append(string[0].replace("{", "{{").replace("}", "}}"))
        return f'"{len(strings) - 1}"'

    text = between[0] + "".join(f"_operand{number}_{piece}" for number, piece in enumerate(between[1:]))
    try:
        tree = formualizer.parse("=" + _STRING.sub(set_aside, text)).to_dict()
    except (formualizer.ParserError, formualizer.TokenizerError):
        raise CannotCalculate(_UNUSUAL) from None
    writer = _Writer(strings, several)
    return Template("=" + writer.last(tree, not is_array), frozenset(writer.single))


class _Writer:
    """Writes a parsed formula out again. `one` says that a node stands where one value is expected."""

    def __init__(self, strings: Sequence[str], several: Sequence[bool]) -> None:
        self._strings, self._several = strings, several
        self.single: set[int] = set()

    def last(self, node: Node, one: bool) -> str:
        if node["node_type"] == "BinaryOp" and node["operator"] == "-" and one:
            return f"NEAR_ZERO({self._write(node, one)},{self._write(node['right'], one)})"
        return self._write(node, one)

    def _write(self, node: Node, one: bool) -> str:
        match node["node_type"]:
            case "Literal":
                value = node["value"]
                return self._strings[int(value)] if isinstance(value, str) and value.isdigit() else str(value).upper()
            case "Reference":
                if operand := _OPERAND.fullmatch(node["reference"]):
                    self.single.update([int(operand[1])] * (one and self._several[int(operand[1])]))
                    return f"{{{operand[1]}}}"
                if node["reference"].startswith("_xlpm."):
                    return str(node["reference"])
            case "Omitted":
                return ""
            case "Array":
                return "{{" + ";".join(",".join(self._write(c, False) for c in row) for row in node["rows"]) + "}}"
            case "UnaryOp" if node["operator"] in "+-%":
                inner = self._write(node["operand"], one)
                return f"({inner}%)" if node["operator"] == "%" else f"({node['operator']}{inner})"
            case "BinaryOp" if node["operator"] not in (",", " "):
                return self._operation(node, one)
            case "Function":
                return self._call(node, one)
        raise CannotCalculate(_UNUSUAL)

    def _operation(self, node: Node, one: bool) -> str:
        operator, sides = node["operator"], (node["left"], node["right"])
        compares_numbers = operator in _COMPARISONS and not any(
            isinstance(side.get("value"), str) or (not one and self._is_array(side)) for side in sides
        )
        write = self._shown if compares_numbers or operator == "&" else self._write
        return "(" + str(operator).join(write(side, one and operator != ":") for side in sides) + ")"

    def _call(self, node: Node, one: bool) -> str:
        name = plain_name(node["name"])
        if name == "SINGLE":
            return self._write(node["args"][0], True)
        if not _is_known(node["name"]):
            raise CannotCalculate(f"uses the function {name}")
        write = self._shown if name in _TAKE_TEXT else self._write
        return f"{node['name']}({','.join(write(each, one and name in _TAKE_ONE_VALUE) for each in node['args'])})"

    def _shown(self, node: Node, one: bool) -> str:
        text = self._write(node, one)
        is_plain = node["node_type"] in ("Literal", "Omitted") or node.get("operator") == "&"
        return text if is_plain or (not one and self._is_array(node)) else f"AS_SHOWN({text})"

    def _is_array(self, node: Node) -> bool:
        if operand := _OPERAND.fullmatch(node.get("reference", "")):
            return self._several[int(operand[1])]
        return any(self._is_array(node[side]) for side in ("left", "right", "operand") if side in node)
