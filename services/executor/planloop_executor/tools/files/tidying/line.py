"""The one line in which a model says how to tidy. As with `find`, a folder and a depth come beside the test."""

import posixpath
import re
from dataclasses import dataclass

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Code
from planloop_executor.tools.files.tidying.file_table import TOP, below
from planloop_executor.tools.files.tidying.selection import Action, columns_in
from planloop_executor.tools.tables.trees import parse, parts_of, sql_in, text

_HEAD = r" in [^\n:,]{1,200}/, by [a-z ,]{1,30}: SELECT path"
PATTERN = rf"((move|copy){_HEAD}, ['a-z]|(sort|rename){_HEAD},|delete{_HEAD} FROM files)[^\n]*"
"""Free to, a small model picks its files with CASE, and after its line it only corrects itself into errors."""
_FIELDS = re.compile(r"\W*(?P<verb>\w+)(?: in (?P<folder>.+?)/, by [^:]*)?\W*?:(?P<sql>.*)", re.DOTALL)
_ACTIONS: dict[str, Action] = {"move": "move", "sort": "move", "rename": "move", "copy": "copy", "delete": "delete"}


@dataclass(frozen=True)
class Line:
    verb: str
    folder: str
    """Where the files are now."""
    query: exp.Expr

    @property
    def action(self) -> Action:
        return _ACTIONS[self.verb]

    def code(self, *, is_recursive: bool) -> Code:
        """All that the line says, as one query for `tidy_files`."""
        tree = self.query.copy()
        if self.verb == "rename" and _gives_names(tree):
            name, slash = tree.expressions[1].unalias(), exp.Literal.string("/")
            name.replace(exp.DPipe(this=exp.DPipe(this=exp.column("folder"), expression=slash), expression=name.copy()))
        if self.folder != TOP or not is_recursive:
            for select in [each for each in tree.find_all(exp.Select) if not each.parent_select]:
                table = parts_of(select)[0].alias_or_name if select.args.get("joins") else None
                test = below(self.folder, table) if is_recursive else exp.column("folder", table).eq(self.folder)
                select.where(test, copy=False)
        return Code((text(tree),))


def read_line(reply: str) -> Line:
    said = _FIELDS.match(reply)
    if not (said and said["verb"].lower() in _ACTIONS and (query := parse(sql_in(said["sql"])))):
        raise PlanloopError("bad_output", "Reply as in the examples: the action, a colon, and one short SELECT.")
    return Line(said["verb"].lower(), posixpath.normpath(said["folder"] or TOP), query)


def _gives_names(query: exp.Expr) -> bool:
    """Whether its second column is a name alone. One that builds on a file's place is a path already."""
    is_pair = isinstance(query, exp.Select) and len(query.expressions) == 2
    return is_pair and not columns_in(query.expressions[1]) & {"folder", "path"}
