"""Changes to describe, with no stack behind them."""

from planloop_contracts.files import FileChange, FileEntry, digest_of
from planloop_workspace.diffs.files import describe_file

BLOBS = {}


def change(path, before, after):
    """Each version is text, bytes or None."""
    versions = [data.encode() if isinstance(data, str) else data for data in (before, after)]
    BLOBS.update({digest_of(data): data for data in versions if data is not None})
    old, new = (None if data is None else FileEntry(digest=digest_of(data), size=len(data)) for data in versions)
    return FileChange(path=path, before=old, after=new)


def described(path, before, after, full=False):
    made = change(path, before, after)
    old, new = (BLOBS[entry.digest] if entry else b"" for entry in (made.before, made.after))
    return describe_file(made, old, new, None, full)


def priced(names, title="Sales", stale=False):
    """Rows with a formula each, and a total. With `stale`, formulas keep the numbers of the rows that they had."""
    numbers = [ord(name[0]) - ord("A") + 2 if stale else row for row, name in enumerate(names, 2)]
    rows = [[name, len(name), ord(name[0]), f"=B{n}*C{n}"] for name, n in zip(names, numbers, strict=True)]
    total = ["Total", None, None, f"=SUM(D2:D{len(names) + 1})"]
    return {title: [["Item", "Count", "Price", "Sum"], *rows, total], "Report": [[f"={title}!D{len(names) + 2}"]]}
