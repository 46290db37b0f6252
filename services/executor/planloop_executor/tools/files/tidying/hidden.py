"""Whether a query on the table of files looks for hidden ones, which a snapshot leaves out."""

from sqlglot import exp

_NAMES = ("path", "folder", "name", "stem")
_FROM_THE_START = (exp.EQ, exp.In, exp.Like, exp.ILike, exp.Glob, exp.StartsWith)


def is_hidden(path: str) -> bool:
    return any(part.startswith(".") and part not in (".", "..") for part in path.split("/"))


def seeks_hidden(query: exp.Expr) -> bool:
    """Whether a condition asks for a name that starts with a dot. One that excludes such names does not count."""
    for literal in (each for each in query.find_all(exp.Literal) if each.is_string):
        test, text = literal.parent, literal.name
        if test is None or not test.find_ancestor(exp.Where) or test.find_ancestor(exp.Not) or test.args.get("negate"):
            continue
        if isinstance(test, exp.RegexpLike | exp.RegexpFullMatch) and "^\\." in text:
            return True
        tested = test.this.this if isinstance(test.this, exp.Lower | exp.Upper | exp.Left) else test.this
        column = tested.name.lower() if isinstance(test, _FROM_THE_START) and isinstance(tested, exp.Column) else ""
        # As a folder, a dot alone is the top.
        if column in _NAMES and (is_hidden(text) or (text, column) == (".", "name")):
            return True
    return False
