"""How terminals and pages alike show things."""

import re
from typing import TYPE_CHECKING

from pydantic import JsonValue

from planloop_contracts.plan import NOT_BLANK, Step
from planloop_contracts.references import text_of

if TYPE_CHECKING:
    from planloop_contracts.memory import Memory

_CONTROLS = re.compile("\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Spells out the characters that a terminal or a browser would obey instead of showing."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def one_line(text: str, width: int = 100) -> str:
    line = plain(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def duration(seconds: float) -> str:
    if 0 < seconds < 0.1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def step_options(step: Step) -> dict[str, JsonValue]:
    """Those that the planner gives every step stand on one line, so that they do not bury the others."""
    options = step.model_dump(
        mode="json", exclude_defaults=True, exclude={"id", "tool", "args", "title", "expected_seconds"}
    )
    if step.check == NOT_BLANK:
        options["check"] = "not blank"
    if step.check and step.on_error == "replan":
        options["check"] = f"{text_of(options['check'])}, or else {options.pop('on_error')}"
    return options


def standing(memory: "Memory") -> str:
    helped = sum(memory.outcomes.values())
    record = f"{helped} of {len(memory.outcomes)}" if memory.outcomes else "-"
    return "rated bad" if memory.withdrawn else "retired" if memory.retired else record
