"""Examples of analyses, kept as data. The one that fits a question is shown beside it."""

import tomllib
from functools import cache
from importlib.resources import files

from planloop_executor.tools.tables.questions.likeness import share_in, words_of


@cache
def examples() -> list[tuple[list[str], str]]:
    """The names that each kind of analysis goes by, and its query."""
    document = tomllib.loads((files(__package__) / "examples.toml").read_text(encoding="utf-8"))
    return [(example["names"], example["query"].strip()) for example in document["examples"]]


def example_for(question: str) -> str | None:
    """The one whose name is most like the question, if any is. Showing it costs time."""
    words = set(words_of(question))
    scored = ((share_in(name, words), len(name), names[0], query) for names, query in examples() for name in names)
    share, _, title, query = max(scored)
    return f"If it helps, this is how to get {title} from another table: {query}" if share > 0.9 else None
