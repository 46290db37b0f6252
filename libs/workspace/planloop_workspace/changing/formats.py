"""Reads the formats that an UPDATE sets, such as `header.bold = true`."""

from planloop_workspace.changing.statements import refused
from planloop_workspace.editing.model import CellFormat

HEADER, ROW = "header", "row"
PROPERTIES = ("bold", "italic", "fill", "color", "format", "frozen")


def format_of(name: str, value: object) -> CellFormat:
    match name:
        case "bold" | "italic" if isinstance(value, bool):
            return CellFormat(bold=value) if name == "bold" else CellFormat(italic=value)
        case "fill" | "color" if isinstance(value, str):
            return CellFormat(fill=_rgb(value)) if name == "fill" else CellFormat(color=_rgb(value))
        case "format" if isinstance(value, str) and value.isprintable() and 0 < len(value) < 256:
            return CellFormat(number_format=value)
    raise refused(f"{name} cannot be {value!r}; bold and italic are true or false, and fill, color and format are text")


def _rgb(color: str) -> str:
    from PIL.ImageColor import getrgb

    try:
        return bytes(getrgb(color.replace(" ", ""))[:3]).hex().upper()
    except ValueError:
        raise refused(f"{color!r} is no colour; write an English name such as 'yellow', or '#FFCC00'") from None
