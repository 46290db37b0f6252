"""Pictures of text, read by Tesseract."""

import io
import os
import re
import subprocess
from typing import TYPE_CHECKING

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.model import Document, Ocr

if TYPE_CHECKING:
    from PIL.Image import Image

# One column of rows, so that a label stays on a line with its figure.
_LAYOUT = "4"


def needs_ocr(name: str) -> PlanloopError:
    return PlanloopError(
        "needs_ocr",
        f"{name} is a scan or a picture, and reading it needs Tesseract, which is not on PATH; "
        "install it (apt install tesseract-ocr, or brew install tesseract)",
    )


def read_by_ocr_remark(name: str) -> str:
    return f"{name} was read by OCR, which can mistake letters and digits."


def read_picture(data: bytes, name: str, ocr: Ocr | None) -> Document:
    from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

    try:
        picture = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise PlanloopError("bad_document", f"{name} is not a picture in a known format") from None
    if ocr is None:
        raise needs_ocr(name)
    pages = []
    for frame in ImageSequence.Iterator(picture) if picture.format == "TIFF" else [picture]:
        upright = ImageOps.exif_transpose(frame).convert("RGBA")
        pages.append(recognise(Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright), name, ocr))
    return Document(pages=pages, is_paged=len(pages) > 1, remarks=[read_by_ocr_remark(name)])


def recognise(picture: "Image", name: str, ocr: Ocr) -> str:
    picture.convert("L").save(pixels := io.BytesIO(), "PPM")
    data = ["--tessdata-dir", ocr.data] if ocr.data else []
    command = [ocr.program, "stdin", "stdout", *data, "-l", ocr.languages, "--psm", _LAYOUT]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(command, input=pixels.getvalue(), capture_output=True, env=environment, check=False)
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[-300:]
        raise PlanloopError("needs_ocr", f"Tesseract failed on {name} (setting ocr_languages: {ocr.languages}): {said}")
    return re.sub(r"\n\s*\n", "\n\n", done.stdout.decode(errors="replace").replace("\r\n", "\n")).strip()
