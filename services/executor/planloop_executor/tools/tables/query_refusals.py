"""A model may say that no column holds what is asked. It also says so of any question that it finds hard."""

import re

from planloop_contracts.words import plain_words
from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_checks import is_known
from planloop_executor.tools.tables.query_shapes import FOUND_IN
from planloop_executor.tools.tables.query_view import ROW_NUMBER, View
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_workspace.tables.model import FILE_COLUMN
from planloop_workspace.tables.parts import LINE

QUERY = r"(SELECT|WITH)\s(.|\n)+"
QUERY_OR_REFUSAL = rf"{QUERY}|MISSING \p{{L}}.{{0,40}}"
_NEEDS_NO_COLUMN = re.compile(
    r"(?:total|sum|average|avg|mean|median|count|number|diff\w*|gap|change|percent\w*|share|ratio|rank\w*|previous|next"
    r"|last|first|most|least|highest|lowest|max\w*|min|minimum|each|per|the|for|and|from|select|where|missing|column"
    r"|table|row|data|value|answer|result|query|question|chart|graph|bar|pie|markdown|file|note|summary|plot"
    r"|draw|line|histogram|(?:spread)?sheet|excel|csv|json|list|report|export|save)s?"
)


def refusal_in(reply: str) -> str | None:
    """What it says is missing, which may be nothing."""
    found = re.match(r"\W*MISSING\W*([^\n]{0,60})", reply)
    return found[1].replace("_", " ").strip(" .") if found else None


def absent_thing(replies: list[str], question: Question, view: View) -> str | None:
    """What the first reply misses, or another that echoes the question, unless the tables can give it."""
    first, *others = (refusal_in(reply) or "" for reply in replies)
    names = (first, *filter(question.mentions, others))
    return next((name for name in names if _is_absent(name, view) and not _is_listed(name, question, view)), None)


async def holds_the_figure(model: Model, column: str, question: Question) -> bool:
    """Asked this in a hint, a model nearly always refuses, so the question gets a call of its own."""
    prompt = load_prompt(__package__, "same_figure").fill(question=question.english, column=column)
    return (await model.ask(prompt, max_tokens=3, pattern="yes|no")).text.strip().lower().startswith("yes")


def _is_listed(name: str, question: Question, view: View) -> bool:
    """A plain list has no header to say that its lines are the addresses, or whatever the question says are in it."""
    is_plain = {column.name for column in view.columns} <= {LINE, FILE_COLUMN, ROW_NUMBER, FOUND_IN}
    listed = question.says(r"(?:list|find|which|how many)(?: of| all)?(?: the| my| our)? (\w+)(?: that)?(?: are)? in")
    return is_plain and bool(listed and Question(name, name).mentions(listed[1]))


def _is_absent(name: str, view: View) -> bool:
    words = [word for word in plain_words(Question(name, name).prose) if len(word) > 2 or not word.isascii()]
    return any(not (_NEEDS_NO_COLUMN.fullmatch(word) or is_known(word, view)) for word in words)
