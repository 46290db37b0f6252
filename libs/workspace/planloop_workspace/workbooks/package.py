"""The zip of XML parts that a workbook is. A part that is not changed is written back as it was."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any, TypeAlias
from urllib.parse import unquote

from lxml import etree  # type: ignore[import-untyped, unused-ignore]

Element: TypeAlias = Any
_CONTENT_TYPES = "[Content_Types].xml"
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Package:
    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._entries = {entry.filename.lower().replace("\\", "/"): entry for entry in self._zip.infolist()}
        self._trees: dict[str, tuple[Element, bytes]] = {}
        self._written: dict[str, bytes] = {}

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._entries

    def read(self, part: str) -> bytes:
        return self._written.get(part.lower()) or self._zip.read(self._entries[part.lower()])

    def write(self, part: str, data: bytes) -> None:
        self._written[part.lower()] = data

    def add(self, part: str, content_type: str, data: bytes) -> None:
        self._entries[part.lower()] = zipfile.ZipInfo(part)
        self.write(part, data)
        types = self.tree(_CONTENT_TYPES)
        types.append(new_element(types, "Override", PartName=f"/{part}", ContentType=content_type))

    def tree(self, part: str) -> Element:
        """The part's root. Changes to it are saved."""
        if part.lower() not in self._trees:
            root = etree.fromstring(self.read(part), etree.XMLParser(resolve_entities=False, huge_tree=True))
            self._trees[part.lower()] = root, serialized(root)
        return self._trees[part.lower()][0]

    def links(self, part: str) -> Iterator[tuple[Element, str]]:
        """The relationships of a part, or of the package for "", each with the name of its target."""
        folder, name = posixpath.split(part)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) in self:
            for link in list(self.tree(listing).iterfind("{*}Relationship")):
                yield link, posixpath.normpath(posixpath.join("/", folder, unquote(link.get("Target", ""))))[1:]

    def related(self, part: str, kind: str) -> list[str]:
        return [to for link, to in self.links(part) if link.get("Type", "").endswith(f"/{kind}") and to in self]

    def of_type(self, *endings: str) -> list[str]:
        """The parts whose content type has one of these endings."""
        listed = self.tree(_CONTENT_TYPES).iterfind("{*}Override")
        parts = [unquote(entry.get("PartName")[1:]) for entry in listed if entry.get("ContentType").endswith(endings)]
        return [part for part in parts if part in self]

    def remove(self, part: str, owner: str) -> None:
        del self._entries[part.lower()]
        for entry in self.tree(_CONTENT_TYPES).findall("{*}Override"):
            if entry.get("PartName").lower() == f"/{part.lower()}":
                discard(entry)
        for link, target in self.links(owner):
            if target == part:
                discard(link)

    def saved(self) -> bytes:
        for part, (root, before) in self._trees.items():
            if (after := serialized(root)) != before:
                self._written[part] = after
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            for part, entry in self._entries.items():
                fresh = zipfile.ZipInfo(entry.filename, entry.date_time)
                archive.writestr(fresh, self.read(part), zipfile.ZIP_DEFLATED)
        return data.getvalue()


def serialized(root: Element) -> bytes:
    data: bytes = etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True, standalone=True)
    return data


def tag_of(element: Element) -> str:
    """Without its namespace."""
    return str(element.tag).rpartition("}")[2]


def new_element(relative: Element, tag: str, **attributes: str) -> Element:
    """An element in the namespace of `relative`, not yet in its tree."""
    return relative.makeelement(relative.tag.removesuffix(tag_of(relative)) + tag, attributes)


def discard(element: Element) -> None:
    element.getparent().remove(element)


def is_on(flag: str | None) -> bool:
    return flag in ("1", "true")


def decoded(text: str) -> str:
    """Excel writes a character that XML cannot hold as _x000D_."""
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def encoded(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def recount(listing: Element) -> None:
    """Excel takes a list for damaged if it is empty, or if its count is wrong."""
    if not len(listing):
        discard(listing)
    elif "count" in listing.attrib:
        listing.set("count", str(len(listing)))
