"""HTML files as Markdown: all the text that a browser would show, with its headings, lists and tables."""

import re

from planloop_workspace.text import decode

_UNSEEN = "title, script, style, template, svg, [hidden]"


def read_html(data: bytes, name: str, legacy_encoding: str) -> str:
    from bs4 import BeautifulSoup
    from bs4.dammit import EncodingDetector
    from markdownify import MarkdownConverter

    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    # Browsers read a page that says Latin-1 as Windows-1252.
    is_western = declared in (None, "utf-8", "iso-8859-1", "us-ascii")
    page = BeautifulSoup(decode(data, name, legacy_encoding) if is_western else data, "lxml")
    for unseen in page.select(_UNSEEN):
        unseen.decompose()
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        strip=["a", "b", "strong", "i", "em", "img"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    text = converter.convert_soup(page).replace("\u00a0", " ")
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t]+\n", "\n", text)).strip()
