"""Has the model write the statements for a request in words."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Code
from planloop_executor.support.voting import ask_and_vote
from planloop_executor.tools.tables.changes.checks import (
    findings_on,
    findings_on_values,
    findings_on_words,
    missing_source,
)
from planloop_executor.tools.tables.changes.remarks import Remarks
from planloop_executor.tools.tables.changes.trying import Change, tried
from planloop_executor.tools.tables.changes.uses import FIRST_CHANGES, brings_a_column, use_of
from planloop_executor.tools.tables.questions.by_words import WordsCheck
from planloop_executor.tools.tables.questions.context import context_for
from planloop_executor.tools.tables.questions.meaning import judgements_in, resolve_judgements
from planloop_executor.tools.tables.sql import OpenTables, TableSource, open_tables
from planloop_executor.tools.tables.trees import sql_in
from planloop_runtime.inference.checked import Finding, NoSoundReply, Try
from planloop_runtime.prompts import load_prompt
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_workspace.changing.model import Inputs
from planloop_workspace.changing.statements import parse_statements, refused, sql_of

_LAST_TRY = 2
_FAULTS_OF_THE_SQL = ("sql_error", "file_exists", "bad_path", "bad_arguments", "cannot_keep")
_REST = r"""([^;'"\n]|'[^'\n]*'|"[^"\n]*")+"""
_STATEMENTS = {
    "change cells": f"UPDATE {_REST}",
    "delete rows": f"DELETE {_REST}",
    "add rows": f"INSERT {_REST}",
    "add a column": f"ALTER {_REST}(; UPDATE {_REST})*",
    "add formulas": rf"(ALTER {_REST}; )?UPDATE [^=\n]+= formula\({_REST}",
    "move rows": f"UPDATE {_REST}",
    "change columns": f"ALTER {_REST}",
    "sort rows": f"CREATE OR REPLACE {_REST}",
    "reorder columns": r"CREATE OR REPLACE TABLE \w+ AS SELECT [^*;\n]+ FROM \w+",
    "format": rf"UPDATE [^=\n]+ SET [^=\n]+\.(bold|italic|color|fill|format|frozen) = {_REST}",
    "new sheet": f"CREATE TABLE {_REST}",
    "new files": rf"COPY ([^ (;\n]+|\({_REST}\)) TO '[^'\n]+'",
}


def _one_line(first: str | None) -> str:
    """Holds a small model to the kinds that it names. After its line, one only corrects itself into errors."""
    parts = {kind: rf"{kind}: [^*\n]+ \*/ {sql}(; {sql})*" for kind, sql in _STATEMENTS.items()}
    part = "|".join(parts.values())
    return rf"/\* ({parts[first] if first else part})(; /\* ({part}))*;?"


async def ask_for_change(
    step: StepContext, inputs: Inputs, others: dict[str, str], request: str
) -> tuple[Change, list[str]]:
    from planloop_workspace.changing.change import tables_of

    own, readable = await parse(step.settings, inputs.name, tables_of, inputs)
    sources = {name: TableSource(name, [], table) for name, table in (own | readable).items()}
    async with open_tables(step, sources, for_questions=True) as database:
        context = await context_for(
            database, set(own), set(readable), request, step.model.profile, may_read=False, for_change=True
        )
        blanks, remarks = {"tables": context.text_with_sentences, "file": inputs.name}, Remarks(request, step.model)
        use, words = await use_of(request, own, readable, step.model), WordsCheck(step.model, context, request)

        async def write(attempt: Try) -> str:
            nonlocal use
            profile = attempt.model.profile
            if attempt.number == 1 and profile.has("remarks") and await remarks.leave_out():
                # What was wrong with the first try may have come from the remarks.
                attempt, use = Try(attempt.model), await use_of(remarks.request, own, readable, attempt.model)
            hint = "".join(f"\nHint: {hint}" for hint in attempt.hints)
            template = load_prompt(__package__, "change_table").when([use, *["sentences"] * bool(context.sentences)])
            prompt = template.fill(**blanks, request=remarks.request, hint=hint)
            # The last try is free, since the use may have been misjudged.
            first = None if attempt.number == _LAST_TRY else FIRST_CHANGES.get(use)
            tokens, pattern = profile.reply_tokens // 4, _one_line(first) if profile.terse else None
            reply = await attempt.model.ask(prompt, role="code", max_tokens=tokens, pattern=pattern, **attempt.options)
            step.log(f"{reply.text}\n")
            if reply.truncated:
                raise PlanloopError("bad_output", "The SQL was too long. Write it shorter.")
            return sql_in(reply.text)

        async def run(sql: str) -> Change:
            nonlocal use
            try:
                code, judgements = await _judged(sql, step, database, own)
                return replace(await tried(step, inputs, others, code), judgements=judgements)
            except PlanloopError as error:
                if error.code not in _FAULTS_OF_THE_SQL:
                    raise
                if use and brings_a_column(sql, own, readable):
                    use = "new column"
                    raise PlanloopError("bad_output", f"{inputs.name} has no such column yet.") from None
                raise PlanloopError("bad_output", missing_source(sql, readable) or error.message) from None

        async def check(change: Change) -> list[Finding]:
            if len(change.trees) > 1 and step.model.profile.has("remarks") and await remarks.question():
                return [Finding("Make only the change.", "A question may have been taken for a change; check it.")]
            if on_words := await findings_on_words(change.trees, words):
                return on_words
            on_values = await findings_on_values(change.trees, context, request)
            return [*on_values, *findings_on(inputs.name, change.outcome)]

        try:
            checked = await ask_and_vote(step.model, write, run, check, _effect)
        except NoSoundReply as error:
            cause = f"the model wrote no change that works, so {inputs.name} is as it was"
            raise PlanloopError(error.code, f"{cause}. Its last try: {error.hints[-1].splitlines()[0]}") from None
    passed_over = (
        f'After a try that failed, "{" ".join(remarks.left_out)[:200]}" was left aside; check what was changed.'
    )
    return checked.value, [*checked.value.judgements, *checked.warnings, *[passed_over] * bool(remarks.left_out)]


async def _judged(sql: str, step: StepContext, database: OpenTables, own: Collection[str]) -> tuple[Code, list[str]]:
    """The statements with no `judge` left in them, and a remark on each that they had."""
    trees, judgements = parse_statements(Code((sql,)), datetime.now().astimezone()), []
    for place, tree in enumerate(trees):
        if judgements_in(tree) and any(earlier.args.get("replace") for earlier in trees[:place]):
            raise refused("Sorting gives the rows new numbers, so use judge before it.")
        judgements += await resolve_judgements(tree, step, database, counted_from_one=own)
    return Code(("; ".join(map(sql_of, trees)) if judgements else sql,)), judgements


def _effect(change: Change) -> str | None:
    return None if change.judgements else change.outcome.digest
