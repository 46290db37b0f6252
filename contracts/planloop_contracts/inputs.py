"""The typed inputs that a plan declares."""

import math
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Literal, Self

from pydantic import JsonValue, model_validator

from planloop_contracts.base import Authored, PlanloopError
from planloop_contracts.references import RUN, roots_in, text_of
from planloop_contracts.run_dates import with_run_dates
from planloop_contracts.schemas import Shallow

InputType = Literal["text", "number", "date", "file", "new_file"]
_EXPECTED = {"text": "text", "number": "a number such as 1250.5", "date": "a date such as 2024-01-31"}


class Input(Authored):
    """With no type it takes any value, and with no default each run must give it."""

    type: InputType | None = None
    default: Annotated[JsonValue, Shallow] = None

    @model_validator(mode="after")
    def _has_a_fitting_default(self) -> Self:
        try:
            if self.default is not None:
                self.typed("default", self.default)
        except PlanloopError as error:
            raise ValueError(error.message) from None
        return self

    def typed(self, name: str, value: JsonValue) -> JsonValue:
        """The value in this input's type. `name` is what an error calls it."""
        if self.type is None:
            return value
        text = text_of(value)
        if self._has_run_dates(value):
            self.typed(name, with_run_dates(text, datetime(2000, 1, 1)))
            return text
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            with suppress(ValueError, OverflowError):
                if self.type == "number" and math.isfinite(number := float(text)):
                    return int(text) if text.strip().lstrip("+-").isdecimal() else number
                if self.type == "date":
                    return date.fromisoformat(text.strip()).isoformat()
            if self.type == "text" or (self.type in ("file", "new_file") and text and "\n" not in text):
                return text
        raise PlanloopError("bad_input", f"{name} must be {_EXPECTED.get(self.type, 'a path')}, not {text[:60]!r}")

    def on(self, moment: datetime, value: JsonValue) -> JsonValue:
        """The typed value as a run at that moment gets it."""
        return self.typed("the input", with_run_dates(text_of(value), moment)) if self._has_run_dates(value) else value

    def _has_run_dates(self, value: JsonValue) -> bool:
        """A watched file's name is never searched for them."""
        return self.type not in (None, "file") and any(root.startswith(RUN) for root in roots_in([value]))
