"""Makes an HTML page of Markdown. It is one file, which loads nothing from elsewhere."""

import base64
import html
import mimetypes
from collections.abc import Mapping
from pathlib import PurePosixPath

from planloop_workspace.documents.markdown import cleaned, with_ruled_tables
from planloop_workspace.documents.pictures import marked

_PNG = "image/png"
_STYLE = (
    "body{font-family:sans-serif;line-height:1.5;max-width:50em;margin:2em auto;padding:0 1em}img{max-width:100%}"
    "table{border-collapse:collapse}th,td{border:1px solid #888;padding:.2em .6em}th{background:#eee}"
)


def make_page(name: str, text: str, pictures: Mapping[str, bytes]) -> str:
    head = f'<meta charset="utf-8">\n<title>{html.escape(PurePosixPath(name).stem)}</title>\n<style>{_STYLE}</style>'
    body = with_pictures(text, pictures, is_markdown=True)
    return f"<!DOCTYPE html>\n<html>\n<head>\n{head}\n</head>\n<body>\n{body}</body>\n</html>\n"


def html_of(text: str) -> str:
    """Tags in the text stay text."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    return str(parser.disable(["image", "code", "reference"]).render(with_ruled_tables(cleaned(text))))


def with_pictures(text: str, pictures: Mapping[str, bytes], is_markdown: bool = False) -> str:
    """As HTML, with the pictures inside it in place of their Markdown."""
    text, marks = marked(text, pictures)
    tags = {
        ord(
            mark
        ): f'<img alt="{html.escape(picture.label)}" src="data:{mimetypes.guess_type(picture.address)[0] or _PNG};'
        f'base64,{base64.b64encode(picture.data).decode()}">'
        for mark, picture in marks.items()
    }
    return (html_of(text) if is_markdown else text).translate(tags)
