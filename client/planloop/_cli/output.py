"""Where commands print: results to standard output, and all else to standard error."""

import json
import re
import sys
from typing import Annotated, Any

import typer
from pydantic_core import to_jsonable_python
from rich.console import Console

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else on standard output.")]
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
_CONTROLS = re.compile("\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Spells out the characters that a terminal would obey instead of showing."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def print_json(document: Any) -> None:
    sys.stdout.write(json.dumps(to_jsonable_python(document), indent=2 if sys.stdout.isatty() else None) + "\n")
    sys.stdout.flush()
