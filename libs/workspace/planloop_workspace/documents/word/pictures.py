"""Puts pictures in the places of their marks in a Word document."""

from copy import deepcopy
from itertools import groupby
from typing import Any

from planloop_workspace.documents.pictures import Marks
from planloop_workspace.documents.word.styles import W

_ROOM = 450, 600
"""In points."""
_NAME = 1000
PROPERTIES = "{http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing}docPr"


def place_pictures(document: Any, marks: Marks) -> None:
    from docx.shared import Pt
    from docx.text.run import Run

    for run in [run for run in document.element.iter(f"{W}r") if any(letter in marks for letter in run.text)]:
        for mark, letters in groupby(run.text, lambda letter: letter if letter in marks else ""):
            run.addprevious(piece := deepcopy(run))
            piece.text = "" if mark else "".join(letters)
            if mark:
                data, width, height = (picture := marks[mark]).fitted(*_ROOM)
                Run(piece, document).add_picture(data, Pt(width), Pt(height))
                next(piece.iter(PROPERTIES)).attrib.update({"name": picture.address[:_NAME], "descr": picture.label})
        run.getparent().remove(run)
