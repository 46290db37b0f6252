"""Finds the pictures that a text names, and the earlier steps' tables that it holds."""

import base64
import posixpath
from contextlib import suppress

from planloop_contracts.base import PlanloopError
from planloop_executor.support.given_tables import as_markdown, shown_table
from planloop_runtime.worker.context import StepContext
from planloop_workspace.documents.formats import is_picture
from planloop_workspace.documents.pictures import addresses_in
from planloop_workspace.documents.web_page import html_of


def is_image(name: str) -> bool:
    return is_picture(name) or name.lower().endswith((".svg", ".gif"))


async def pictures_named(step: StepContext, text: str, document: str) -> dict[str, bytes]:
    """By their addresses, which are tried from the document's folder and then from the top. None is fetched."""
    pictures = {}
    for address in addresses_in(text):
        if address.startswith("data:image/"):
            with suppress(ValueError):
                pictures[address] = base64.b64decode(address.partition(";base64,")[2])
            continue
        for place in (posixpath.normpath(posixpath.join(posixpath.dirname(document), address)), address):
            with suppress(PlanloopError):
                if is_image(name := step.files.find(place)):
                    pictures[address] = await step.files.read(name)
                    break
        else:
            where = "on the web" if "://" in address else "no picture in the folder"
            step.warn(f"{address} is {where}, so only its name stands in the document.")
    return pictures


async def with_tables(step: StepContext, text: str, as_html: bool = False) -> str:
    """With a Markdown or HTML table in place of each result that shows one."""
    for result in sorted(step.table_results, key=len, reverse=True):
        if result in text and (shown := await shown_table(step, result)):
            table = as_markdown(*shown)
            text = text.replace(result, html_of(table) if as_html else f"\n\n{table}\n\n")
    return text
