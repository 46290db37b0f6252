"""What goes into the document reader, and what comes out."""

from planloop_contracts.base import Message


class Ocr(Message):
    """An installed Tesseract."""

    program: str
    languages: str
    data: str | None = None
    """The folder of its languages, where that is not its own."""


class Document(Message):
    pages: list[str]
    is_paged: bool = False
    """If not, all of it is one page."""
    page_name: str = "page"
    """What a citation calls one: a page, a slide or a message."""
    remarks: list[str] = []

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, self.pages))
