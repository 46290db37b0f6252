"""Word's styles and numbering: what a paragraph or a run inherits, and the number that stands before it."""

import re
from collections.abc import Iterator
from typing import Any

from planloop_workspace.documents.blocks import numeral

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LEVELS = 9
_NUMERALS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}


def find(element: Any, path: str) -> Any:
    """`path` is written without its namespace. None where there is no element, or nothing at that path."""
    return None if element is None else element.find(W + path.replace("/", f"/{W}"))


def value(element: Any, path: str) -> str | None:
    found = find(element, path)
    return None if found is None else str(found.get(f"{W}val", "on"))


def is_on(setting: str | None) -> bool:
    return setting not in (None, "0", "false", "off")


class Styles:
    def __init__(self, root: Any) -> None:
        self.by_id = {style.get(f"{W}styleId"): style for style in root.iter(f"{W}style")}
        self._inherited: dict[tuple[str | None, str], str | None] = {}

    def lineage(self, style_id: str | None) -> Iterator[str]:
        """The style, and those that it is based on."""
        seen = set()
        while style_id is not None and style_id in self.by_id and style_id not in seen:
            seen.add(style_id)
            yield style_id
            style_id = value(self.by_id[style_id], "basedOn")

    def inherited(self, style_id: str | None, path: str) -> str | None:
        if (style_id, path) not in self._inherited:
            values = (value(self.by_id[each], path) for each in self.lineage(style_id))
            self._inherited[style_id, path] = next(filter(None, values), None)
        return self._inherited[style_id, path]

    def heading_level(self, paragraph: Any) -> int:
        name = value(self.by_id.get(value(paragraph, "pPr/pStyle")), "name")
        level = re.fullmatch(r"heading (\d)|title", name or "", re.IGNORECASE)
        return int(level[1] or 1) if level else 0


class Numbering:
    """Counts as Word does, so it must be given each paragraph once, in order."""

    def __init__(self, root: Any, styles: Styles) -> None:
        self._styles = styles
        children = [] if root is None else list(root)
        self._lists = {each.get(f"{W}numId"): each for each in children if each.tag == f"{W}num"}
        self._schemes = {each.get(f"{W}abstractNumId"): each for each in children if each.tag == f"{W}abstractNum"}
        self._counts: dict[Any, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def label(self, paragraph: Any) -> str:
        """Such as `2.1`, `(b)` or `-`. Empty for a paragraph that is in no list."""
        style = value(paragraph, "pPr/pStyle")
        list_id = value(paragraph, "pPr/numPr/numId") or self._styles.inherited(style, "pPr/numPr/numId")
        if list_id in (None, "0"):
            return ""
        scheme, levels, restarts = self._definition(list_id)
        lineage = self._styles.lineage(style)
        linked = (depth for each in lineage for depth, level in levels.items() if value(level, "pStyle") == each)
        by_style = next(linked, self._styles.inherited(style, "pPr/numPr/ilvl") or 0)
        depth = int(value(paragraph, "pPr/numPr/ilvl") or by_style)
        if depth not in levels:
            return "-"
        # Lists of one scheme count on from each other, unless one says where it starts.
        counts = self._counts.setdefault(scheme, {})
        starts = {each: int(value(level, "start") or 0) for each, level in levels.items()} | restarts
        if depth in restarts and (list_id, depth) not in self._begun:
            self._begun.add((list_id, depth))
            counts.pop(depth, None)
        for above in range(depth):
            counts.setdefault(above, starts.get(above, 1))
        counts[depth] = counts.get(depth, starts[depth] - 1) + 1
        for below in range(depth + 1, _LEVELS):
            if depth < int(value(levels.get(below), "lvlRestart") or below):
                counts.pop(below, None)
        return _written(levels, depth, counts)

    def _definition(self, list_id: str) -> tuple[Any, dict[int, Any], dict[int, int]]:
        """A list's scheme, its levels, and the numbers that it starts again at."""
        own = self._lists.get(list_id)
        scheme = self._schemes.get(value(own, "abstractNumId"))
        if linked := self._styles.inherited(value(scheme, "numStyleLink"), "pPr/numPr/numId"):
            scheme = self._schemes.get(value(self._lists.get(linked), "abstractNumId"))
        if scheme is None or own is None:
            return None, {}, {}
        levels = {int(level.get(f"{W}ilvl")): level for part in (scheme, own) for level in part.iter(f"{W}lvl")}
        restarts = {
            int(override.get(f"{W}ilvl")): int(start)
            for override in own.iter(f"{W}lvlOverride")
            if (start := value(override, "startOverride"))
        }
        return scheme, levels, restarts


def _written(levels: dict[int, Any], depth: int, counts: dict[int, int]) -> str:
    def figure(placeholder: re.Match[str]) -> str:
        shown = int(placeholder[1]) - 1
        number, form = counts.get(shown, 1), value(levels.get(shown), "numFmt")
        if form == "decimalZero":
            return f"{number:02}"
        if form == "ordinal":
            ending = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
            return f"{number}{'th' if number % 100 in (11, 12, 13) else ending}"
        if is_on(value(levels[depth], "isLgl")):
            return str(number)
        return "" if form == "none" else numeral(number, _NUMERALS.get(form or "", "1"))

    if value(levels[depth], "numFmt") == "bullet":
        return "-"
    return re.sub(r"%(\d)", figure, value(levels[depth], "lvlText") or "").strip()
