"""A page's main text. It is found in a process with limits, since a page can make that slow or large."""

from planloop_contracts.base import PlanloopError
from planloop_runtime.sandbox.parser import Parser
from planloop_runtime.settings import Settings
from planloop_workspace.documents.web import main_text


async def readable_text(html: bytes, charset: str | None, name: str, settings: Settings) -> str:
    try:
        async with Parser(settings, seconds=settings.download_seconds) as parser:
            text = await parser.call(name, main_text, html, charset)
    except PlanloopError as error:
        if error.code == "timeout":
            raise PlanloopError("limit_exceeded", f"{error.message} (setting download_seconds)") from None
        raise PlanloopError("bad_page" if error.code == "bad_document" else error.code, error.message) from None
    if not text.strip():
        raise PlanloopError("bad_page", f"{name} has no readable text; it may need JavaScript")
    return text
