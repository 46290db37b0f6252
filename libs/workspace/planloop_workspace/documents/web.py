"""A web page's main text, without its menus and notices."""

from contextlib import suppress


def main_text(data: bytes, charset: str | None) -> str:
    import trafilatura

    page: str | bytes = data
    with suppress(LookupError):
        page = data.decode(charset or "", "replace")
    text = trafilatura.extract(page, output_format="markdown", include_comments=False, favor_recall=True)
    return (text or trafilatura.html2txt(page)).encode(errors="replace").decode()
