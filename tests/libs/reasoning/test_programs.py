import pytest

from planloop_reasoning.examples import Case, cases_in, is_stated_in
from planloop_reasoning.programs import code_in

CODE = "def area(width, height):\n    return width * height"


@pytest.mark.parametrize(
    "example",
    [
        ">>> area(2, 3)\n    6\n",
        ">>> area(2, 3)\r\n6\r\n",
        "assert area(2, 3) == 6",
        ">>> area(2, 3) == 6\nTrue",
        "    area(2, 3) == 6  # two by three",
    ],
)
def test_examples_are_read_from_lines_of_python(example):
    ((call, expected),) = [(case.call, case.expected) for case in cases_in(f"Write a function.\n{example}", CODE)]
    assert (call.replace(" ", ""), expected) == ("area(2,3)", "6")


@pytest.mark.parametrize(
    "text",
    [
        "area(w, h) == 6",
        "area(2, 3) >= 5",
        "area(2, 3) - 1",
        "area(open('x'), 1) == 6",
        "area(2, 3)\n7",
        "area(2, 3) == 2 * 3",
        "Today area(2, 3) == 5, which is wrong.",
        ">>> area(2, 3) == 5\nFalse",
        ">>> print(5)\n5",
    ],
)
def test_what_is_no_literal_example_is_not_taken_for_one(text):
    assert cases_in(text, CODE) == []


def test_brackets_and_stops_inside_strings_do_not_end_an_example():
    assert cases_in("def f(s): ...\nf(':) a') == 'a. b'", "") == [Case("f(':) a')", "'a. b'")]


def test_an_example_that_a_model_lists_counts_only_if_the_request_holds_its_values():
    request = 'Eingabe: words = ["a", "b"], n = 3\nAusgabe: "ab"'
    assert is_stated_in(Case("f(['a','b'], 3)", "'ab'"), request)
    assert not is_stated_in(Case("f(['a','b'], 3)", "'ba'"), request)
    assert not is_stated_in(Case("f(['a','b'], 4)", "'ab'"), request)


def test_the_code_gets_the_imports_and_helpers_that_the_request_showed():
    request = '```python\nimport math\ndef half(n):\n    return n / 2\ndef area(width, height):\n    """Do it."""\n```'
    reply = f"```python\n{CODE}\n```\nOr:\n```python\nprint('a long line of output', area(2, 3) * 100000)\n```"
    assert code_in(reply, request) == f"import math\n\ndef half(n):\n    return n / 2\n\n{CODE}"
