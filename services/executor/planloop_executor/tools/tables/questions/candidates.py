"""Draws queries from the model, runs and checks each, and lets their results vote. Effort rises with doubt."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.figures import unfounded_figures
from planloop_executor.tools.tables.questions.by_words import ByWords, WordsCheck
from planloop_executor.tools.tables.questions.checks import (
    NO_ROWS,
    AbsentValue,
    RankedByRow,
    absent_values,
    findings_on,
    is_empty,
)
from planloop_executor.tools.tables.questions.context import Context
from planloop_executor.tools.tables.questions.judging import Judge
from planloop_executor.tools.tables.questions.likeness import is_in, words_of
from planloop_executor.tools.tables.questions.meaning import judgements_in, resolve_judgements
from planloop_executor.tools.tables.questions.mending import mended, unknown_columns
from planloop_executor.tools.tables.sql import QueryResult
from planloop_executor.tools.tables.trees import column_in, conditions_in, parse, sql_in, text
from planloop_reasoning.asking import together
from planloop_runtime.inference.checked import Finding, Try
from planloop_runtime.inference.client import Model, Reply
from planloop_runtime.prompts import Prompt, load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.quoting import spelled

_SAMPLING_TEMPERATURE = 0.6
_FURTHER_SAMPLES = 3
_READ = "Read the rows, with no SQL."
_READING = r"Rows: .{1,200}\nAnswer: .{1,200}"


@dataclass(frozen=True)
class Candidate:
    sql: str
    result: QueryResult | None = None
    """None if it does not run, or is refused."""
    tree: exp.Expr | None = None
    findings: list[Finding] = field(default_factory=list)
    absent: list[AbsentValue] = field(default_factory=list)
    judgements: list[str] = field(default_factory=list)
    """A remark for each `judge` that it had. Its rows then hold for this very data only."""

    @property
    def found_nothing(self) -> bool:
        return not self.result or is_empty(self.result) or (self.result.rows == [[0]] and bool(self.absent))


class Candidates:
    """All that were drawn for one question. `draw` is the `ask` of `ask_checked`."""

    def __init__(self, step: StepContext, context: Context, question: str, notes: str, examples: str) -> None:
        self._step, self._context, self._question, self._notes = step, context, question, notes
        self._examples = examples
        self.judge = Judge(step.model, context, question)
        self._words = WordsCheck(step.model, context, question)
        self.drawn: list[Candidate] = []
        self.reading: str | None = None
        """The model's answer from the rows that it was shown, with no query."""
        self.absent: list[AbsentValue] = []
        self.invented: list[str] = []
        """The columns that a query named and no table has."""
        self._asked_for: set[str] = set()
        """The question's own values in the conditions of queries that found no rows."""

    async def draw(self, attempt: Try) -> Candidate:
        """The best so far, after the model's own query and what it takes to see whether others agree."""
        model, profile, seed = attempt.model, attempt.model.profile, 10 * attempt.number
        hints = attempt.hints[-3:]
        reads = (self._context.is_whole or self._context.excerpt) and not attempt.number and not self.drawn
        asks = [self._ask(model, hints, **attempt.options)]
        if reads:
            asks.append(model.ask(self._prompt([_READ]), role="code", max_tokens=150, pattern=_READING))
        elif profile.has("votes"):
            asks.append(self._ask(model, hints, temperature=_SAMPLING_TEMPERATURE, seed=seed + 1))
        replies = await together(asks)
        if reads:
            self.reading = self._answer_read(replies.pop().text)
        if tree := next(filter(judgements_in, (parse(sql_in(reply.text)) for reply in replies)), None):
            # Each further candidate would have every row read again.
            self.drawn.append(candidate := await self._judged(tree))
            return candidate if candidate.result else self.best
        await self._add(replies)
        if attempt.number:
            return self.best
        is_split = profile.has("votes") and not self.best.findings and self.support(self.best) < 2
        is_faulty = any(not isinstance(each, RankedByRow | ByWords) for each in self.best.findings)
        if profile.has("plain_prompt") and (is_split or is_faulty):
            await self._add([await self._ask_plainly(model)])
        if is_split and self.support(self.best) < 2:
            heats = [{"temperature": _SAMPLING_TEMPERATURE, "seed": seed + 2 + n} for n in range(_FURTHER_SAMPLES)]
            await self._add(await together(self._ask(model, hints, **options) for options in heats))
        return self.best

    @property
    def best(self) -> Candidate:
        """One that runs, finds something and is not doubted; then the one that most agree with, and the earliest."""

        def rank(each: Candidate) -> tuple[int, ...]:
            is_borne_out = self.is_borne_out(each)
            faults = not each.result, not each.judgements, each.found_nothing, bool(each.findings)
            return *faults, not is_borne_out, -self.support(each)

        # Of those that fail, the latest has the hint that is not yet known.
        return min(self.drawn if any(each.result for each in self.drawn) else reversed(self.drawn), key=rank)

    def is_borne_out(self, candidate: Candidate) -> bool:
        return bool(self.reading and candidate.result and states(self.reading, candidate.result))

    def support(self, candidate: Candidate) -> int:
        """How many gave its result, itself and the reading among them."""
        if not (result := candidate.result):
            return 0
        # To agree with a doubted query confirms nothing.
        voters = (other for other in self.drawn if candidate.findings or not other.findings)
        others = sum(bool(other.result and agree(other.result, result)) for other in voters)
        return others + bool(self.reading and states(self.reading, result))

    def _answer_read(self, reply: str) -> str | None:
        rows, _, answer = (part.strip() for part in reply.partition("Answer:"))
        # A model that picks a row by totals of its own is right only by chance.
        if not answer or unfounded_figures(rows, [self._context.text, self._question, answer]):
            return None
        # Some of the rows can settle only what stands in them.
        return answer if self._context.is_whole or is_in(answer, self._context.excerpt) else None

    def _prompt(self, hints: list[str]) -> Prompt:
        tables = self._context.text_with_sentences
        tables += self._notes and f"\nNotes: {self._notes}"
        # The reading checks the queries, so it must not lean on their examples.
        tables += self._examples * (_READ not in hints)
        hint = "".join(f"\nHint: {hint}" for hint in hints)
        template = load_prompt(__package__, "query").when(self._context.shapes)
        return template.fill(tables=tables, question=self._question, hint=hint)

    async def _ask(self, model: Model, hints: list[str], **options: Any) -> Reply:
        # A small model goes on to explain its query, or writes the same clause again and again.
        tokens, stop = (200, [";\n", "\n\n"]) if model.profile.terse else (model.profile.reply_tokens, [])
        options["thinking_tokens"] = 0 if model.profile.terse else model.profile.thinking_tokens
        return await model.ask(self._prompt(hints), role="code", max_tokens=tokens, stop=stop, **options)

    async def _ask_plainly(self, model: Model) -> Reply:
        """With no standing examples. Under those, a small model makes the same mistake again, whatever the hint."""
        tables = self._context.definitions + (self._notes and f"\nNotes: {self._notes}") + self._examples
        prompt = load_prompt(__package__, "plain_query").fill(tables=tables, question=self._question)
        thinking = model.profile.thinking_tokens
        return await model.ask(prompt, role="code", max_tokens=200, stop=[";"], thinking_tokens=thinking)

    async def _add(self, replies: list[Reply]) -> None:
        for reply in replies:
            sql = sql_in(reply.text)
            if reply.truncated:
                candidate = Candidate(sql, findings=[Finding("Write a short query.")])
            else:
                candidate = await self._tried(sql)
            self.drawn.append(candidate)
            outcome = str(candidate.result.rows[:3])[:120] if candidate.result else "no result"
            self._step.log(" | ".join([candidate.sql, outcome, *(finding.hint for finding in candidate.findings)]))

    async def _judged(self, tree: exp.Expr) -> Candidate:
        self._step.log(written := text(tree))
        try:
            remarks = await resolve_judgements(tree, self._step, self._context.database)
            result = await self._context.database.query(sql := text(tree), quiet=True)
        except PlanloopError as error:
            if error.code != "sql_error":
                raise
            return Candidate(written, findings=[Finding(self._hint_on(written, error))])
        return Candidate(sql, result, parse(written), judgements=remarks)

    async def _tried(self, sql: str) -> Candidate:
        failures: list[tuple[str, PlanloopError]] = []
        for each in chain([sql], mended(sql, self._context, self._step.model.profile)):
            try:
                result = await self._context.database.query(each, quiet=True)
            except PlanloopError as error:
                # A further candidate that is too large, or names an unreadable column, must not fail the step.
                if error.code != "sql_error" and not any(other.result for other in self.drawn):
                    raise
                failures.append((each, error))
            else:
                return await self._checked(each, result)
        # With its names resolved, the query shows the fault that is the model's to mend.
        return Candidate(sql, findings=[Finding(self._hint_on(*failures[:2][-1]))])

    async def _checked(self, sql: str, result: QueryResult) -> Candidate:
        if not result.tables:
            return Candidate(sql, findings=[Finding("Select from a table.")])
        if not (tree := parse(sql)):
            return Candidate(sql, result)
        if by_words := await self._words.finding_on(tree):
            return Candidate(sql, result, tree, [by_words])
        absent = await absent_values(tree, self._context)
        candidate = Candidate(sql, result, tree, [each.finding for each in absent], absent)
        self.absent += [each for each in absent if each not in self.absent]
        if candidate.found_nothing and absent:
            return candidate
        if lost := await self.judge.substituted(tree, self.absent):
            self.absent += [lost] * (lost not in self.absent)
            return Candidate(sql, findings=[Finding(f"The question is about '{lost.value}'.")])
        candidate.findings.extend(await findings_on(tree, result, self._context))
        if NO_ROWS in candidate.findings:
            values = (each.name for condition in conditions_in(tree) for each in condition.find_all(exp.Literal))
            self._asked_for |= {value for value in values if is_in(value, self._question)}
        elif dropped := sorted(value for value in self._asked_for if not is_in(value, sql)):
            # That would cure an empty result with a wrong one.
            warning = f"No rows matched with {dropped[0]!r} among the conditions, so this answer goes without it."
            candidate.findings.append(Finding(f"The question is about {dropped[0]}.", warning))
        return candidate

    def _hint_on(self, sql: str, error: PlanloopError) -> str:
        tree = parse(sql)
        for column in unknown_columns(tree, self._context) if tree and "Binder" in error.message else ():
            name = spelled(column.name)
            if homes := [table.name for table in self._context.shown if column_in(table, column.name)]:
                return f"{name} is a column of {' and '.join(homes)} only."
            self.invented.append(column.name)
            return f"There is no column {name}."
        return f"Avoid this error: {error.message.splitlines()[0][:160]}"


def agree(one: QueryResult, other: QueryResult) -> bool:
    """Whether they hold the same values in any order, though one may select more columns."""

    def columns(result: QueryResult) -> set[tuple[str, ...]]:
        texts = ([f"{cell:.9g}" if isinstance(cell, int | float) else str(cell) for cell in row] for row in result.rows)
        return {tuple(sorted(column)) for column in zip(*texts, strict=True)}

    first, second = columns(one), columns(other)
    return len(one.rows) == len(other.rows) and (first <= second or second <= first)


def states(reading: str, result: QueryResult) -> bool:
    """Whether the reading gives a column of the result, or the telling part of its one row."""

    def plain(text: str) -> str:
        return f" {' '.join(words_of(text.replace(',', '').lower()))} "

    read = plain(reading)
    columns = [[plain(cell_text(cell)) for cell in column] for column in zip(*result.rows[:20], strict=True)]
    return any(all(cell in read for cell in cells) or (len(cells) == 1 and read in cells[0]) for cells in columns)
