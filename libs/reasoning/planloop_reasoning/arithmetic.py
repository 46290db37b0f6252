"""Exact arithmetic on expressions as people and models write them. Nothing is ever executed."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any

NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_MAX_BITS = 12_000
_MAX_CHARACTERS = 2000
_SPELLINGS = {
    r"(?:gcd|lcm|min|max|comb)\([^()]*": lambda call: call[0].replace(",", ", "),
    r"(\d{4})-(\d\d)-(\d\d)": lambda day: str(date(*map(int, day.groups())).toordinal()),
    NUMBER: lambda number: re.sub(r"^0+(?=\d)", "", number[0].replace(",", "")),
    r"[$€£]": "",
    r"[\u00d7·]|(?<=[\d)])\s*x\s*(?=[\d(])|\btimes\b|\bmultiplied by\b": "*",
    r"÷|\bdivided by\b": "/",
    r"\u2212|\bminus\b": "-",
    r"\bplus\b": "+",
    r"\^|\bto the power of\b": "**",
    r"([\d.]+)\s*% of\b": r"(\1/100)*",
    r"([\d.]+)%(?!\s*[\d(])": r"(\1/100)",
    r"\bmod\b": "%",
    r"(\d+)!": r"factorial(\1)",
}


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if abs(exponent) * max(base.numerator.bit_length(), base.denominator.bit_length()) > 2 * _MAX_BITS:
        return Fraction(float(base) ** float(exponent))
    return Fraction(base**exponent)


def _root(value: Fraction) -> Fraction:
    scale = 10**20
    return Fraction(math.isqrt(value.numerator * value.denominator * scale**2), value.denominator * scale)


def _of_integers(function: Callable[..., int], largest: float = math.inf) -> Callable[..., int]:
    def apply(*values: Fraction) -> int:
        if any(value.denominator != 1 or value > largest for value in values):
            raise ValueError("out of range")
        return function(*map(int, values))

    return apply


def rounded(value: Fraction, places: int | Fraction = 0) -> Fraction:
    """Halves go away from zero, as at school."""
    scale = _power(Fraction(10), Fraction(places))
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


_OPERATIONS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    "sqrt": _root,
    "abs": abs,
    "min": min,
    "max": max,
    "round": rounded,
    "ceil": math.ceil,
    "floor": math.floor,
    "gcd": _of_integers(math.gcd),
    "lcm": _of_integers(math.lcm),
    "comb": _of_integers(math.comb, 5000),
    "factorial": _of_integers(math.factorial, 1500),
}


def evaluate(expression: str, corrections: Mapping[Fraction, Fraction] | None = None) -> Fraction | None:
    """None unless it is a calculation that has a value. `corrections` replace the numbers in it."""

    def value_of(node: ast.expr) -> Fraction:
        match node:
            case ast.Constant(value=int() | float()):
                written = Fraction(ast.get_source_segment(source, node) or "")
                return (corrections or {}).get(written, written)
            case ast.BinOp(left, sign, right):
                result = _OPERATIONS[type(sign)](value_of(left), value_of(right))
            case ast.UnaryOp(sign, operand):
                result = _OPERATIONS[type(sign)](value_of(operand))
            case ast.Call(ast.Name(name), arguments, []):
                result = _OPERATIONS[name](*map(value_of, arguments))
            case _:
                raise ValueError("not arithmetic")
        exact = Fraction(result)
        if max(exact.numerator.bit_length(), exact.denominator.bit_length()) > _MAX_BITS:
            raise ValueError("too large")
        return exact

    if len(expression) > _MAX_CHARACTERS or re.search(r"[\d.][eE][-+]?[\d_]{4}|#", expression):
        return None
    try:
        source = expression
        for written, meant in _SPELLINGS.items():
            source = re.sub(written, meant, source)  # type: ignore[call-overload]
        tree = ast.parse(source := source.strip(), mode="eval").body
        return value_of(tree) if isinstance(tree, ast.BinOp | ast.Call) else None
    except (SyntaxError, ValueError, ArithmeticError, KeyError, TypeError, RecursionError, MemoryError):
        return None


def number_text(value: Fraction) -> str:
    """Exact where that takes at most twelve decimals, and otherwise to six, or six significant digits."""
    if 10**12 % value.denominator:
        value = rounded(value, 6 if abs(value) >= 1 else 5 + len(str(value.denominator // abs(value.numerator))))
    with localcontext(prec=_MAX_BITS):
        return f"{(Decimal(value.numerator) / value.denominator).normalize():f}"
