"""Keeps a spreadsheet program from taking the text in a CSV file for a formula."""

import re

_STARTS_FORMULA = re.compile(r"\s*[-=+@]")
# Signed amounts, telephone numbers and dashes can call nothing, and must stay as they are.
_HARMLESS = re.compile(r"\s*[-+](?:[-\s0-9.,'()/:%$€£¥]*|[0-9.]+[eE][-+]?[0-9]+|[0-9][0-9.,' ]* ?[^\W\d]{1,3})")


def guarded(text: str) -> str:
    """With an apostrophe first, where it needs one. The table reader takes that off again."""
    return f"'{text}" if _STARTS_FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def guarded_csv(text: str, name: str, before: str = "") -> str:
    """A whole file's text, with only such cells changed. Those that the file held `before` are the user's own."""
    first = text.partition("\n")[0]
    separator = "\t" if name.lower().endswith((".tsv", ".tab")) else max(",;\t", key=first.count)
    cell = re.compile(rf'( *")((?:[^"]|"")*)("[^{separator}\r\n]*)|[^{separator}\r\n\ufeff]+')
    own = {found[0] for found in cell.finditer(before)}

    def guard(found: re.Match[str]) -> str:
        if found[0] in own:
            return found[0]
        return found[1] + guarded(found[2]) + found[3] if found[1] else guarded(found[0])

    return cell.sub(guard, text)
