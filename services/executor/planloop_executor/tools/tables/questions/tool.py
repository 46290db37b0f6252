"""Opens the tables, asks for a query, and ends with its result and evidence, or the reason that there is none."""

from contextlib import AsyncExitStack

from sqlglot import exp

from planloop_contracts import workings
from planloop_contracts.base import PlanloopError
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_executor.tools.tables.evidence import MAX_CITED_FILES, cite_query, evidence_for
from planloop_executor.tools.tables.questions.analyses import analyses_for, significance
from planloop_executor.tools.tables.questions.by_words import ByWords
from planloop_executor.tools.tables.questions.candidates import Candidate, Candidates, agree, states
from planloop_executor.tools.tables.questions.context import Context, context_for
from planloop_executor.tools.tables.questions.examples import Examples
from planloop_executor.tools.tables.questions.likeness import is_in
from planloop_executor.tools.tables.questions.sources import open_sources
from planloop_executor.tools.tables.results import in_words, rounded
from planloop_executor.tools.tables.sql import QueryResult
from planloop_executor.tools.texts.query_texts import answer_from_texts
from planloop_runtime.inference.checked import Finding, NoSoundReply, ask_checked
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.editing.model import Origin
from planloop_workspace.tables.cells import csv_text

_OPTION_CHARACTERS = 1000
_GUIDE = Guide(
    title="Look in {path}: {question}",
    summary="Finds, counts or calculates from tables, logs or JSON; gives a table",
    listing="standing",
    request="question",
    needs=("tables",),
    reads=("path", "related"),
    tables=("path",),
    advanced=("csv", "related", "notes", "or_texts"),
)


@tool(effects="none", uses_model=True, uses_files=True, guide=_GUIDE)
async def query_table(
    step: StepContext,
    path: str | list[str],
    question: str,
    csv: bool = False,
    related: list[str] | None = None,
    notes: str = "",
    or_texts: bool = False,
) -> str:
    """Answers a question on a table, log or JSON file, a glob of them, an earlier step's table, or a list of these."""
    if not (paths := [path] if isinstance(path, str) else list(dict.fromkeys(path))):
        raise PlanloopError("bad_arguments", "path: name at least one table")
    profile = step.model.profile
    async with AsyncExitStack() as stack:
        database, chosen, offered = await open_sources(stack, step, paths, related or [])
        analyses = await analyses_for(question, step.model, map(database.tables.__getitem__, sorted(chosen)))
        # A model cannot read a p-value or an outlier off the rows.
        may_read = profile.has("reading") and not (csv or notes or analyses)
        context = await context_for(database, chosen, offered, question, profile, may_read=may_read)
        examples = Examples(step, context, question, notes)
        candidates = Candidates(step, context, question, notes, analyses + await examples.recalled())
        try:
            best = (await ask_checked(step.model, candidates.draw, _findings, code="sql_error")).value
            failure = None
        except NoSoundReply as error:
            best, failure = candidates.best, error
        # What an analysis works out is in no column, so its failure is no sign that the files lack something.
        is_explained = best.judgements or (best.found_nothing and candidates.absent) or (failure and analyses)
        lacking = None if is_explained else await candidates.judge.lacking(best.tree)
        is_lacking = lacking and any(is_in(name, f"{lacking} {question}") for name in candidates.invented)
        step.workings = await database.workings(best.sql, csv=csv) if best.result else None
        if not (best.found_nothing or is_lacking):
            if lacking:
                step.warn(f"No column seems to hold the {lacking}; check that the one used means the same.")
            return await _answer(step, context, candidates, best, examples, as_csv=csv)
    files = list(dict.fromkeys(name for table in context.shown for name in table.files))[:MAX_CITED_FILES]
    # A value that the table spells otherwise, or has elsewhere, is no sign that the files lack it.
    absent = [each for each in candidates.absent if not each.is_within]
    if candidates.reading and not (lacking or absent or best.judgements):
        step.warn("This answer was read from the table, and no calculation confirms it.")
        for name in files:
            step.cite(name, "the whole table")
        step.evidence.append(Evidence(files=files))
        step.workings = None
        return candidates.reading
    if or_texts:
        step.workings = None
        told = await answer_from_texts(step, question)
        if not step.nothing:
            return told
    if failure and not (lacking or absent):
        raise PlanloopError(
            "sql_error", f"the model wrote no query that runs; its last was {best.sql}: {failure.hints[-1]}"
        )
    for doubt in (*best.judgements, *(each.warning or "" for each in best.findings if isinstance(each, ByWords))):
        step.warn(doubt)
    step.evidence.append(await evidence_for(best.sql, files, None) if best.result else Evidence(files=files))
    why = f"they have no column for {lacking}" if lacking else next(map(str, best.absent or candidates.absent), None)
    return step.found_nothing(why or "no rows match")


async def _findings(candidate: Candidate) -> list[Finding]:
    return candidate.findings


async def _answer(
    step: StepContext, context: Context, candidates: Candidates, best: Candidate, examples: Examples, *, as_csv: bool
) -> str:
    assert best.result
    database, result = context.database, rounded(best.result, context.database.tables)
    for warning in [*result.warnings, *filter(None, (each.warning for each in best.findings))]:
        step.warn(warning)
    if best.judgements:
        step.warn(" ".join(best.judgements))
    elif not best.findings and (rival := _rival(context, candidates, best)):
        step.warn(f"Another way of working it out gave {rival[:100]!r}; check the conditions that were used.")
        options = _options(context, candidates, best)
        step.workings = step.workings and step.workings.model_copy(update={"candidates": options})
    elif not best.findings and step.model.profile.has("votes") and candidates.support(best) < 2:
        step.warn("No second way of working it out confirmed this answer; check the conditions that were used.")
    named = {name: table.files for name, table in database.tables.items() if database.parts[name] in result.tables}
    votes = {"agreed": candidates.support(best), "candidates": len(candidates.drawn) + bool(candidates.reading)}
    files = await cite_query(step, best.sql, named, database.rows, notes=result.notes, **votes)
    if not best.judgements:
        step.evidence[-1] = examples.offered_in(step.evidence[-1], cross_checked=candidates.is_borne_out(best))
        step.fixed_call = await database.fixed_call(best.sql, csv=as_csv)
    step.table = result.typed(Origin(files=files, parts=result.tables, as_lines=True, tidied=True))
    if as_csv:
        return csv_text([result.columns, *result.rows])
    return in_words(result) + significance(best.tree, best.result)


def _options(context: Context, candidates: Candidates, best: Candidate) -> list[workings.Candidate]:
    """Each different answer, for a person to pick from."""
    results: list[QueryResult] = []
    options = []
    for each in (best, *sorted(candidates.drawn, key=candidates.support, reverse=True)):
        if each.result and not each.findings and not any(agree(each.result, other) for other in results):
            results.append(each.result)
            answer = in_words(rounded(each.result, context.database.tables))[:_OPTION_CHARACTERS]
            options.append(workings.Candidate(answer=answer, sql=each.sql, agreed=candidates.support(each)))
    if candidates.reading and not any(states(candidates.reading, result) for result in results):
        options.append(workings.Candidate(answer=candidates.reading))
    return options


def _rival(context: Context, candidates: Candidates, best: Candidate) -> str | None:
    """Another answer that is as well supported, or nearly."""
    assert best.result
    sound = [each for each in candidates.drawn if each.result and not each.findings]
    if candidates.reading and states(candidates.reading, best.result):
        return None
    others = [each for each in sound if each.result and not agree(each.result, best.result)]
    if (
        others
        and len(others) >= candidates.support(best) - 1
        and (result := max(others, key=candidates.support).result)
    ):
        return in_words(result).replace("\n", "; ")
    # A model that reads rows cannot count or add them up, or see past an excerpt. Queries that agree can.
    calculates = best.tree is not None and best.tree.find(exp.Count, exp.Sum, exp.Avg) is not None
    return None if (calculates or context.excerpt) and candidates.support(best) > 1 else candidates.reading
