"""Email, with each attachment read as what it is."""

import email
import email.policy
import mimetypes
import re
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.html import read_html
from planloop_workspace.documents.model import Document
from planloop_workspace.text import decode

ReadAttachment = Callable[[bytes, str], Document]
_HEADERS = ("from", "to", "cc", "bcc", "reply-to", "date", "subject")
_SEPARATOR = re.compile(rb"(?m)^From \S+ +\w{3},? .*\d:\d\d.*\r?\n|^From .*\r?\n(?=[\w-]+: )")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_SEALED = ("application/pkcs7-mime", "application/x-pkcs7-mime", "multipart/encrypted")


def read_mail(
    data: bytes, name: str, legacy_encoding: str | None, read_attachment: ReadAttachment, all_headers: bool
) -> Document:
    """One message, or each message of a mailbox as a page."""
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    is_box = data.startswith(b"From ") and not name.lower().endswith(".eml")
    # A mailbox puts `>` before a line of a message that starts as its separator does.
    sources = (
        [re.sub(rb"(?m)^>(>*From )", rb"\1", each) for each in _SEPARATOR.split(data) if each] if is_box else [data]
    )
    reader = _Reader(name, legacy_encoding, read_attachment, all_headers)
    messages = (email.message_from_bytes(source, policy=email.policy.default) for source in sources)
    pages = ["\n\n".join(filter(None, reader.message(message))) for message in messages]
    return Document(pages=pages, is_paged=len(pages) > 1, page_name="message", remarks=list(reader.remarks))


def _content(part: Any) -> bytes:
    """Mail servers may pad lines with spaces, which would hide the `=` that joins two lines."""
    if str(part.get("content-transfer-encoding", "")).lower() == "quoted-printable" and part.get_payload().isascii():
        part.set_payload(re.sub(r"=[ \t]+(?=\r?\n)", "=", part.get_payload()))
    return part.get_payload(decode=True) or b""


class _Reader:
    def __init__(
        self, name: str, legacy_encoding: str | None, read_attachment: ReadAttachment, all_headers: bool
    ) -> None:
        self._name, self._legacy_encoding = name, legacy_encoding
        self._read_attachment, self._all_headers = read_attachment, all_headers
        self.remarks: dict[str, None] = {}

    def message(self, message: EmailMessage) -> Iterator[str]:
        shown = [(key, raw) for key, raw in message.raw_items() if self._all_headers or key.lower() in _HEADERS]
        yield "\n".join(f"{key}: {self._header(raw)}" for key, raw in shown)
        yield from self._part(message)

    def _header(self, raw: str) -> str:
        """Read as free text, since the parser of addresses drops what it finds malformed."""
        text = self._decoded(raw.encode(errors="surrogateescape"), None)
        return " ".join(str(email.policy.default.header_factory("Subject", " ".join(text.split()))).split())

    def _decoded(self, data: bytes, charset: str | None) -> str:
        try:
            # Programs that say Latin-1 send Windows-1252.
            return data.decode("cp1252" if charset == "iso-8859-1" else charset or "ascii")
        except (LookupError, ValueError):
            return decode(data, self._name, self._legacy_encoding)

    def _part(self, part: Any) -> Iterator[str]:
        kind, filename = part.get_content_type(), part.get_filename()
        if kind in _SEALED:
            self.remarks[f"{self._name}: an encrypted message was not read."] = None
        elif kind.startswith("message/") and part.is_multipart():
            yield "# Attached message"
            for inner in part.get_payload():
                yield from self.message(inner)
        elif kind == "multipart/alternative" and part.is_multipart():
            # The plain version is often a line that points to the other.
            versions = ["\n\n".join(filter(None, self._part(each))) for each in part.get_payload()]
            yield next((text for text in versions if 2 * len(text) >= max(map(len, versions))), "")
        elif part.is_multipart():
            for inner in part.get_payload():
                yield from self._part(inner)
        elif kind not in _SIGNATURES:
            data = _content(part)
            is_body = kind.startswith(("text/", "multipart/")) and not filename
            yield self._body(data, part) if is_body else self._attachment(data, part)

    def _body(self, data: bytes, part: Any) -> str:
        try:
            text = self._decoded(data, part.get_content_charset()).replace("\r\n", "\n")
        except PlanloopError:
            return self._attachment(data, part)
        if part.get_content_type() == "text/html":
            return read_html(text, self._name, None)
        if str(part.get_param("format", "")).lower() == "flowed":
            text = re.sub(r"(?<!^--) \n(?=[^>\n])", "" if part.get_param("delsp") == "yes" else " ", text, flags=re.M)
        return text.strip()

    def _attachment(self, data: bytes, part: Any) -> str:
        name = " ".join((part.get_filename() or "unnamed").split())
        if "." not in name:
            name += mimetypes.guess_extension(part.get_content_type()) or ""
        if part.get_content_type() in ("text/plain", "text/csv") and part.get_content_charset() and b"\0" not in data:
            data = self._decoded(data, part.get_content_charset()).encode()
        try:
            document = self._read_attachment(data, name)
        except PlanloopError as error:
            cause = f"{name} is in no format that can be read" if error.code == "not_text" else error.message
            self.remarks[f"{self._name}: an attachment was not read: {cause}."] = None
            return f"# Attachment: {name}\n[Not read.]"
        self.remarks |= dict.fromkeys(f"{self._name}: {remark}" for remark in document.remarks)
        return f"# Attachment: {name}\n{document.text.strip()}"
