"""Exact arithmetic on expressions as people and models write them. Nothing is ever executed."""

import ast
import math
import operator
import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any

from planloop_contracts.figures import NUMBER

_DAY = r"\d{4}-\d\d-\d\d"
_NOTATION = re.compile(
    rf"(?P<day>{_DAY})(?:\s*-\s*(?P<earlier>{_DAY}))?|(?P<call>(?:gcd|lcm|min|max|comb)\([^()]*)"
    r"|(?<=[\d)])(?<!\b0(?=x))(?P<times>\s*x\s*)(?=[\d(])"
    rf"|(?<![\d._])(?P<number>{NUMBER.pattern})(?P<sign>!|%(?!\s*[\d(]))?"
)
_CURRENCIES = "$€£"
_SIGNS = str.maketrans({"\u00d7": "*", "·": "*", "÷": "/", "\u2212": "-", "^": "**", **dict.fromkeys(_CURRENCIES, "")})
_MAX_BITS = 12_000
_MAX_CHARACTERS = 2000


def _as_python(written: re.Match[str]) -> str:
    if written["day"]:
        if not written["earlier"]:
            raise ValueError("a date has a value only in a difference of two")
        return f"({(date.fromisoformat(written['day']) - date.fromisoformat(written['earlier'])).days} + 0)"
    if written["call"]:
        # There a comma parts the arguments, unless a comma with a space does.
        name, _, arguments = written["call"].partition("(")
        parts = arguments.split(", " if ", " in arguments else ",")
        return f"{name}({','.join(_NOTATION.sub(_as_python, each) for each in parts)}"
    if written["times"]:
        return "*"
    number = f"{Decimal(written['number'].replace(',', '')):f}"
    return {"!": f"factorial({number})", "%": f"percent({number})"}.get(written["sign"], number)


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
    "percent": lambda value: value / 100,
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


def _is_share(node: ast.expr) -> bool:
    """Whether it is 1, a percentage, or a sum of those."""
    match node:
        case ast.Constant(1) | ast.Call(ast.Name("percent")):
            return True
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _is_share(left) and _is_share(right)
    return False


def evaluate(expression: str) -> Fraction | None:
    """None unless it is a calculation that has a value, and can be read in only one way."""

    def value_of(node: ast.expr) -> Fraction:
        match node:
            case ast.Constant(value=int() | float()):
                written = Decimal(ast.get_source_segment(source, node) or "")
                if abs(written.adjusted()) > _MAX_CHARACTERS:
                    raise ValueError("too large")
                return Fraction(written)
            case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Call(ast.Name("percent"))) if not _is_share(left):
                raise ValueError("200 + 15% may be 230")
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

    if len(expression) > _MAX_CHARACTERS or "#" in expression or len(set(expression) & set(_CURRENCIES)) > 1:
        return None
    try:
        source = _NOTATION.sub(_as_python, expression.translate(_SIGNS)).strip()
        tree = ast.parse(source, mode="eval").body
        return value_of(tree) if isinstance(tree, ast.BinOp | ast.Call) else None
    except (SyntaxError, ValueError, ArithmeticError, KeyError, TypeError, RecursionError, MemoryError):
        return None


def number_text(value: Fraction) -> str:
    """Exact where that takes at most twelve decimals, and otherwise to six, or six significant digits."""
    if 10**12 % value.denominator:
        value = rounded(value, 6 if abs(value) >= 1 else 5 + len(str(value.denominator // abs(value.numerator))))
    with localcontext(prec=_MAX_BITS):
        return f"{(Decimal(value.numerator) / value.denominator).normalize():f}"
