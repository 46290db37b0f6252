"""Doubts SQL that tests a column of sentences for certain words, where the request is about what they mean."""

from sqlglot import exp

from planloop_contracts.words import share_of
from planloop_executor.tools.tables.questions.checks import compared_values
from planloop_executor.tools.tables.questions.context import Context
from planloop_executor.tools.tables.questions.meaning import MOST_TEXTS
from planloop_runtime.inference.checked import Finding
from planloop_runtime.inference.client import Model
from planloop_runtime.inference.criterion import Criterion, criterion_of
from planloop_workspace.tables.quoting import literal, spelled

_SHARE_OF_A_NAMED_TEXT = 1 / 3


class ByWords(Finding):
    """Only its hint mends it. Asked afresh, a model seeks the same words."""


class WordsCheck:
    """The model is asked about the request at most once."""

    def __init__(self, model: Model, context: Context, request: str) -> None:
        self._model, self._context, self._request = model, context, request
        self._criteria: list[Criterion | None] = []

    async def finding_on(self, query: exp.Expr) -> ByWords | None:
        for test, value, _, column in compared_values(query, self._context):
            # A whole text that the request names picks its row. Any other is one that the model saw, and liked.
            is_named = isinstance(test, exp.EQ) and share_of(value, self._request) >= _SHARE_OF_A_NAMED_TEXT
            if column.name not in self._context.sentences or is_named:
                continue
            self._criteria = self._criteria or [await criterion_of(self._request, self._model)]
            if criterion := self._criteria[0]:
                asked = literal(criterion.question) if criterion.question else "[...]"
                remedy = f"Use judge({spelled(column.name)}, {asked})."
                hint = f"Rows may say it in any words. {remedy if column.distinct <= MOST_TEXTS else 'Seek several.'}"
                warning = f"This takes the rows whose {column.name} has the words {value[:60]!r}, whatever it means."
                return ByWords(hint, warning)
        return None
