"""The pictures that Markdown names. While a document is made, a private-use character stands for each."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from planloop_contracts.base import PlanloopError

# Code is matched too, so that an image inside it is passed over. An address may hold spaces, as people write it.
_IMAGE = re.compile(
    r"(?ms:^```.*?^```)|`[^`\n]*`"
    r'|(?<!\\)!\[(?P<label>[^\[\]\n]*)\]\(<?(?P<address>(?:[^()<>"\n]|\([^()\n]*\))+)>?(?: ?"[^"\n]*")?\)'
)
_FIRST_MARK = 0x100000
_POINTS_A_PIXEL = 0.75


@dataclass(frozen=True)
class Picture:
    address: str
    label: str
    data: bytes

    def fitted(self, width: float, height: float) -> tuple[io.BytesIO, float, float]:
        """As an upright PNG or JPEG, with the size in points at which it fits in this room."""
        from PIL import Image, ImageOps

        try:
            with Image.open(io.BytesIO(self.data)) as opened:
                is_photo, image = opened.format == "JPEG", ImageOps.exif_transpose(opened)
                image = image.convert("RGB" if is_photo else "RGBA")
        except (OSError, ValueError, Image.DecompressionBombError):
            message = f"{self.address} cannot go into a document, since it is no PNG, JPEG or such picture"
            raise PlanloopError("bad_document", message) from None
        image.save(data := io.BytesIO(), "JPEG" if is_photo else "PNG", quality=90)
        scale = min(_POINTS_A_PIXEL, width / image.width, height / image.height)
        return io.BytesIO(data.getvalue()), image.width * scale, image.height * scale


Marks = Mapping[str, Picture]


def addresses_in(text: str) -> list[str]:
    return list(dict.fromkeys(_address(found) for found in _IMAGE.finditer(text) if found["address"]))


def marked(text: str, files: Mapping[str, bytes]) -> tuple[str, Marks]:
    """`files` holds pictures by their addresses. Other images stay as they are written."""
    marks: dict[str, Picture] = {}

    def mark(found: re.Match[str]) -> str:
        if not found["address"] or (address := _address(found)) not in files:
            return found[0]
        marks[letter := chr(_FIRST_MARK + len(marks))] = Picture(address, found["label"], files[address])
        return letter

    return _IMAGE.sub(mark, text), marks


def image_markdown(address: str, label: str = "") -> str:
    quoted = "".join(f"%{ord(letter):02X}" if letter in ' ()<>"%`' else letter for letter in address)
    return f"![{' '.join(label.replace('[', '(').replace(']', ')').split())}]({quoted})"


def _address(found: re.Match[str]) -> str:
    return unquote(found["address"].strip())
