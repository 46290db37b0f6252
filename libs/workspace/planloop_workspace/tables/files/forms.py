"""Text that is laid out as `Field: value` lines, as invoices, tickets and front matter are."""

import re

_FIELD = re.compile(r"[\s*-]*([^\W\d_][\w()#/'. -]{0,29}?)\**:\**[ \t]+(\S.*?)\s*")
_FEWEST_FIELDS = 3
_MAX_WORDS = 4


def read_forms(text: str) -> list[tuple[int, dict[str, str]]]:
    """Each form after its first line's number, or none where the text is prose. Other lines go to the field `text`."""
    forms: list[tuple[int, dict[str, str]]] = [(1, {})]
    others: list[list[str]] = [[]]
    for number, line in enumerate(text.splitlines(), 1):
        field = _FIELD.fullmatch(line)
        if field and len(field[1].split()) <= _MAX_WORDS:
            if field[1] == next(iter(forms[-1][1]), None):
                forms.append((number, {}))
                others.append([])
            if field[1] not in forms[-1][1]:
                forms[-1][1][field[1]] = field[2]
                continue
        if line.strip(" -=#"):
            others[-1].append(line.strip())
    fields = len(forms[0][1])
    if fields < (2 if len(others[0]) <= 2 else _FEWEST_FIELDS) or len(others[0]) > 5 * fields:
        return []
    return [(number, {"text": " ".join(rest)} | form) for (number, form), rest in zip(forms, others, strict=True)]
