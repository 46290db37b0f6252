"""A second method for a short table: the model reads all of it. The two answers are then compared."""

import re

from planloop_contracts.words import plain_words
from planloop_executor.support.questions import Question
from planloop_executor.support.replies import labelled
from planloop_executor.tools.tables.query_view import View
from planloop_executor.tools.tables.sql import QueryResult
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_workspace.tables.cells import cell_text

_MAX_ROWS = 40
_MAX_CHARACTERS = 3200
_MAX_TOKENS = 220
_REPLY = r"Rows: .{1,300}\nAnswer: .+"


async def whole_table(view: View) -> str | None:
    """None unless there is one table, and it is short."""
    (name, table), *others = view.tables.items()
    if others or table.row_count > _MAX_ROWS or any(column.problem for column in table.columns):
        return None
    result = await view.query(f"SELECT * FROM {name}", quiet=True)
    rows = [result.columns, *([cell_text(cell) for cell in row] for row in result.rows)]
    lines = (" | ".join(" ".join(cell.split()) for cell in row) for row in rows)
    text = "\n".join(lines)
    return text if len(text) <= _MAX_CHARACTERS and len(table.files) == 1 else None


async def read_answer(step: StepContext, table: str, question: Question) -> str | None:
    prompt = load_prompt(__package__, "read_table").fill(table=table, question=question)
    reply = (await step.model.ask(prompt, max_tokens=_MAX_TOKENS, pattern=_REPLY)).text
    return labelled(reply, "Answer")


def agrees(reading: str, result: QueryResult) -> bool:
    """Whether the reading states the result's first column, or is a part of one of its cells."""
    read = _plain(reading)
    cells = [_plain(cell_text(cell)) for row in result.rows for cell in row]
    firsts = [_plain(cell_text(row[0])) for row in result.rows]
    return bool(firsts) and (
        all(cell in read for cell in firsts) or (len(firsts) == 1 and any(read in c for c in cells))
    )


def _plain(text: str) -> str:
    return f" {' '.join(plain_words(re.sub(r'(?<=[0-9]),(?=[0-9]{3})', '', text)))} "
