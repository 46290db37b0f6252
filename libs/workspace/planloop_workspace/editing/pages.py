"""Saves a table onto a Markdown or HTML file, which may hold more than a table."""

import re
from itertools import groupby

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.markdown import TABLE_RULE, table_cells
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.editing.new_files import new_file
from planloop_workspace.editing.planning import folded
from planloop_workspace.text import decode, encode_like

_BARE_TABLE = re.compile(r"\s*(?:<meta [^<>]*>\s*)?<table>(?:[^<]|</?t[rhd]>)*+</table>\s*")


def save_onto_page(name: str, data: bytes, table: TypedTable, legacy_encoding: str | None) -> bytes:
    text, new = decode(data, name, legacy_encoding), new_file(name, table)
    if name.lower().endswith(".html"):
        if not _BARE_TABLE.fullmatch(text):
            raise PlanloopError("cannot_keep", f"{name} is a web page, and would lose all that is not in the table")
        return new
    blocks = [list(lines) for _, lines in groupby(text.splitlines(keepends=True), lambda line: "|" in line)]
    wanted = set(map(folded, table.columns))
    shared = {
        index: len(wanted.intersection(map(folded, table_cells(lines[:2])[0])))
        for index, lines in enumerate(blocks)
        if len(lines) > 1 and TABLE_RULE.fullmatch(lines[1])
    }
    is_alone = sum(any(map(str.strip, lines)) for lines in blocks) == 1
    fitting = [index for index, count in shared.items() if count == max(shared.values()) and (count or is_alone)]
    if len(fitting) != 1:
        held = "several tables" if fitting else "other text, and no table"
        raise PlanloopError("cannot_keep", f"{name} holds {held} with these columns")
    blocks[fitting[0]] = [new.decode().replace("\n", "\r\n" if "\r\n" in text else "\n")]
    return encode_like("".join(line for lines in blocks for line in lines), data, name, legacy_encoding)
