"""Closed questions to the model, where only the question's meaning can tell whether a query fits it."""

from collections.abc import Sequence
from contextlib import suppress

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.schemas import object_of
from planloop_contracts.words import spells
from planloop_executor.tools.tables.questions.checks import AbsentValue, compared_values
from planloop_executor.tools.tables.questions.context import Context
from planloop_executor.tools.tables.questions.likeness import is_in, resemblance, share_in, words_of
from planloop_executor.tools.tables.trees import conditions_in, owner_of, text
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_workspace.tables.model import HIDDEN

_LOOKS_ALIKE = 0.75
_NONE, _COUNT = "none", "count rows"


class Judge:
    def __init__(self, model: Model, context: Context, question: str) -> None:
        self._model, self._context, self._question = model, context, question
        self._verdicts: dict[tuple[str, str], str | None] = {}

    async def substituted(self, tree: exp.Expr, absent: Sequence[AbsentValue]) -> AbsentValue | None:
        """What was asked for and no row has, if the query puts something else in its place, or leaves it out."""
        compared = list(compared_values(tree, self._context))
        for each in absent:
            if any(spells(value, each.value) and spells(each.value, value) for _, value, _, _ in compared):
                continue
            others = [
                test
                for test, value, _, column in compared
                if column.name == each.column and not spells(self._question, value)
            ]
            filters = " AND ".join(map(text, others or conditions_in(tree)))
            is_at_stake = others or spells(self._question, each.value)
            if is_at_stake and not (filters and await self._selects(filters, each.value) == "yes"):
                return each
        for test, value, _, column in compared:
            if (name := self._look_alike(value)) and await self._selects(text(test), name) == "no":
                return AbsentValue(name, column.name, value, "")
        return None

    def _look_alike(self, value: str) -> str | None:
        """The words of the question that a name in the query nearly spells, as Australia does Austria."""
        if value.islower() or spells(self._question, value):
            return None
        asked, size = self._question.split(), len(value.split())
        phrases = (" ".join(asked[n : n + size]).strip("?!.,;:'\"") for n in range(len(asked)))
        # A common word with another ending is the same word.
        alike = (each for each in phrases if each[:2].lower() == value[:2].lower())
        others = (each for each in alike if not (each.islower() and is_in(value, each)))
        score, phrase = max(((resemblance(each.lower(), value.lower()), each) for each in others), default=(0, ""))
        return phrase if score >= _LOOKS_ALIKE else None

    async def _selects(self, filters: str, wanted: str) -> str | None:
        """Yes or no, or None where the model says neither."""
        if (filters, wanted) not in self._verdicts:
            prompt = load_prompt(__package__, "same_value").fill(wanted=wanted, filter=filters[:300])
            self._verdicts[filters, wanted] = await self._model.choose(prompt, ("yes", "no"))
        return self._verdicts[filters, wanted]

    async def lacking(self, tree: exp.Expr | None) -> str | None:
        """What the question asks for, if no column holds it. A selected column that it names does."""
        words = words_of(self._question)
        selected = [node for select in (tree.find_all(exp.Select) if tree else ()) for node in select.expressions]
        if tree and tree.is_star:
            # Whole rows are asked for by their conditions.
            selected = list(conditions_in(tree))
            values = (each.name for node in selected for each in node.find_all(exp.Literal))
            if not selected or any(spells(self._question, value) for value in values):
                return None
        read = [owner_of(c, self._context.database.tables) for node in selected for c in node.find_all(exp.Column)]
        if any(owner and share_in(owner[2].name, words) >= 0.5 for owner in read):
            return None
        if tree and not any(read) and conditions_in(tree):
            return None
        tables = {t.name: [c.name for c in t.columns if not c.name.startswith(HIDDEN)] for t in self._context.shown}
        listed = "\n".join(f"{name}: {', '.join(columns)}" for name, columns in tables.items())
        choices = list(dict.fromkeys([*(column for columns in tables.values() for column in columns), _COUNT, _NONE]))
        schema = object_of(asks={"type": "string", "maxLength": 60}, **{"from": {"enum": choices}})
        prompt = load_prompt(__package__, "has_column").fill(tables=listed, question=self._question)
        with suppress(PlanloopError):
            reply = await self._model.ask_json(prompt, schema, role="judge", max_tokens=60)
            # A small model may say "none" of a thing that it has just called by a column's name.
            if isinstance(reply, dict) and reply["from"] == _NONE:
                asks = str(reply["asks"])
                return None if tree is None and any(spells(asks, column) for column in choices[:-2]) else asks
        return None
