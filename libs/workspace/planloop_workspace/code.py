"""Which files are source code, and which of those are tests, by their names."""

import re

_CODE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|php|java|kt|cs|swift|c|cc|cpp|h|hpp|sh|lua|pl)$")
_TEST = re.compile(
    r"(?:^|/)(?:(?:tests?|__tests__|spec)/|test_|tests?\.|conftest\.py$)|[._](?:test|spec)\.\w+$|Test\.\w+$"
)


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def is_test(path: str) -> bool:
    return is_code(path) and bool(_TEST.search(path))
