"""Offers a function as a tool. While this runs, plans can use `add_to_journal`."""

from pathlib import Path

import planloop


@planloop.tool(effects="outside", repeatable=False)
def add_to_journal(line: str) -> str:
    """Appends one line to the journal."""
    with Path("journal.txt").open("a", encoding="utf-8") as journal:
        journal.write(f"{line}\n")
    return "Added to the journal."


planloop.serve(add_to_journal, name="journal")
