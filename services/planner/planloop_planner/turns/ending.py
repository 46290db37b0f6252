"""How a task ends: the answer is checked against the results, and the outcome follows from what was done."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.figures import unfounded_figures
from planloop_contracts.jobs import Answered
from planloop_contracts.plan import Step
from planloop_contracts.references import Reference, escape, look_up, parse, text_of
from planloop_contracts.schemas import object_of
from planloop_contracts.team_tools import ASK_USER, ECHO
from planloop_contracts.words import plain_words
from planloop_planner.job import PlanJob
from planloop_planner.turns.checklist import undelivered
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.prompt import describe_goal, describe_progress, is_cut
from planloop_planner.turns.replies import Form, Turn, read_turn, text_form
from planloop_planner.turns.sources import guide_of, judges_items, table_querier
from planloop_planner.turns.steps import acts, brief, code_step, kept_steps, rests_on_nothing, result_of
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.prompts import load_prompt
from planloop_workspace.tables.formats import is_table_only


def seems_done(job: PlanJob) -> bool:
    """Whether the last turn found something, and no file that is wanted is still to be written."""
    if job.request.reason != "continue" or not job.finished or job.finished[-1].tool == ASK_USER:
        return False
    return not undelivered(job) and not job.request.results[job.finished[-1].id].nothing


async def ask_to_close(job: PlanJob, may_go_on: bool) -> Turn:
    """Shows the model only the goal and what was done. It answers, or says what more is needed."""
    forms: list[Form] = ["answer", "more"] if may_go_on else ["answer"]

    async def ask(attempt: Try) -> Turn:
        profile = attempt.model.profile
        lines = [job.request.briefing, *describe_goal(job, profile), *describe_progress(job, profile)]
        lines += [f"Also tell: {'; '.join(untold)}"] if (untold := _to_tell(job)) else []
        # After a long result, a small model has lost the goal, and answers an example's.
        lines += [f"Goal: {brief(job.goal, 300)}"] * any(is_cut(step, job) for step in job.finished)
        lines += [f"A reply was refused: {hint}" for hint in attempt.hints]
        prompt = load_prompt("planloop_planner", "answer").fill(situation="\n".join(lines))
        # Unless it names the goal's language first, a small model answers in that of the results.
        language = {"type": "string", "maxLength": 20}
        choices = [object_of(language=language, **text_form(form)["properties"]) for form in forms]
        schema = {"type": "object", "anyOf": choices}
        options = {"json_schema": schema, "max_tokens": profile.reply_tokens, **attempt.options}
        return read_turn(await attempt.model.ask(prompt, role="plan", on_text=None, **options), forms, job)

    async def check(turn: Turn) -> list[Finding]:
        # The loop then goes on, which a second answer from the same part would only delay.
        goes_on = may_go_on and (seen_in_part(turn, job) or query_for_a_guess(turn, job))
        return [] if goes_on else check_answer(turn, job, "", may_go_on)

    checked = await ask_checked(job.model, ask, check, code="no_plan")
    return replace(checked.value, warnings=checked.warnings)


def check_answer(turn: Turn, job: PlanJob, look: str, may_go_on: bool) -> list[Finding]:
    """Doubts an answer that comes too early, or has a figure from nowhere."""
    if turn.form != "answer":
        return []
    request, findings = job.request, list[Finding]()
    if may_go_on and not turn.left and (lacking := undelivered(job)):
        findings.append(Finding(f"you have yet to {lacking[0]}", f"Nothing was done to {lacking[0]}."))
    if request.reason == "failed" and not turn.left:
        hint = "a step failed; do it in another way, or list that part under left"
        findings.append(Finding(hint, "A step failed and was not done in another way, so a part may be missing."))
    if figures := _figures_from_nowhere(turn, job, look):
        hint = f"{figures[0]} is in no result; give only figures that the results hold"
        findings.append(Finding(hint, f"The answer gives {figures[0]}, which no step worked out, so check it."))
    if unread := seen_in_part(turn, job):
        findings.append(unread)
    return [*findings, *_dropped_rows(_filled(turn.text, job), job)]


def _figures_from_nowhere(turn: Turn, job: PlanJob, look: str) -> list[str]:
    request = job.request
    results = [result.text for result in request.results.values()]
    # Rows may be counted, and so may the items of a list in the answer.
    most_lines = max(len(text.splitlines()) for text in (turn.text, *results))
    counts = [*map(len, request.changed.values()), *(len(text.splitlines()) - n for text in results for n in (0, 1))]
    counts += range(min(most_lines, 20) + 1) if most_lines > 2 else ()
    sources = [
        job.goal,
        *job.rules,
        job.skill,
        look,
        text_of(request.inputs),
        *results,
        *job.changed,
        " ".join(map(str, counts)),
    ]
    sources += [text_of(step.args) for step in job.finished]
    text = "\n".join(part for part in _parts(turn.text, job) if isinstance(part, str))
    return list(unfounded_figures(text, sources)) if results else []


def _to_tell(job: PlanJob) -> list[str]:
    """What a goal wants told beside its files. Once those are saved, a small model forgets it."""
    return [each.what for each in job.request.wanted if each.kind == "tell"] if job.changed else []


def query_for_a_guess(turn: Turn, job: PlanJob) -> Step | None:
    """Where an answer guesses a figure after a table was saved, a query on it for what the goal wants told."""
    written = [path for step in job.finished[-1:] for path in job.request.changed.get(step.id, [])]
    written = [path for path in written if path in job.files.manifest]
    tool, untold = table_querier(job), _to_tell(job) or [job.goal]
    if not (tool and turn.form == "answer" and len(written) == 1 and is_table_only(written[0])):
        return None
    if not _figures_from_nowhere(turn, job, ""):
        return None
    texts = {tool.guide.reads[0]: written[0], tool.guide.request or "": "; ".join(untold)}
    return code_step(job, tool.name, f"Work out {brief(untold[0], 80)}", **texts)


def seen_in_part(turn: Turn, job: PlanJob) -> Narrowing | None:
    """Doubts an answer in the model's own words, straight from a long file of which it saw the start."""
    for step in job.finished[-1:] if turn.form == "answer" else ():
        spec = job.tools.get(step.tool or "")
        is_reading = spec and spec.guide.reads and not (spec.uses_model or acts(spec))
        whole, is_table = result_of(step.id), job.request.results[step.id].table
        if is_reading and not is_table and is_cut(step, job) and whole not in turn.text:
            hint = f"put the goal to a tool that searches the texts, since you saw only the start of {whole}"
            warning = "The model saw only the start of what was read, so check the answer."
            return Narrowing(hint, warning, opens="texts", hands_on=True)
    return None


def _dropped_rows(answer: str, job: PlanJob) -> Iterator[Finding]:
    """Where a table gave the whole goal several values, a model may tell just the first."""
    for step in job.finished[-1:]:
        guide = guide_of(step, job)
        is_query = "tables" in guide.needs and not guide.writes
        if is_query and guide.request and step.args.get(guide.request) == job.goal_template:
            told = set(plain_words(answer))
            lines = job.request.results[step.id].text.splitlines()
            rows = list(dict.fromkeys(lines[judges_items(guide) :]))
            left_out = [row for row in rows if not told.issuperset(plain_words(row))]
            if 0 < len(left_out) < len(rows) and "," not in rows[0]:
                hint = f"it leaves out {brief(left_out[0], 60)}; write {result_of(step.id)} for the whole list"
                yield Finding(hint, f"The answer leaves out some of what was found, such as {brief(left_out[0], 60)}.")


def _parts(text: str, job: PlanJob) -> list[str | Reference]:
    """Braces that name no result are the answer's own text, unless the model was not given them."""
    parts = parse(text)
    for part in parts:
        if isinstance(part, Reference) and part.root not in job.request.results:
            seen = "".join([job.goal, *(result.text for result in job.request.results.values())]).replace(" ", "")
            if str(part).replace(" ", "") not in seen:
                raise PlanloopError("bad_output", f"{part} is the result of no step")
    return [part if isinstance(part, str) or part.root in job.request.results else str(part) for part in parts]


def _filled(text: str, job: PlanJob) -> str:
    values = {name: result.text.strip() for name, result in job.request.results.items()}
    try:
        return "".join(part if isinstance(part, str) else text_of(look_up(part, values)) for part in _parts(text, job))
    except PlanloopError as error:
        raise PlanloopError("bad_output", error.message) from None


def answer_of(job: PlanJob, turn: Turn) -> Answered:
    """The ending, with the outcome that the model's reply and the changed files bear out."""
    if turn.form == "question":
        return Answered(answer=turn.text, outcome="question")
    lacking = undelivered(job)
    if turn.form != "answer":
        if job.changed:
            return Answered(answer=turn.text, outcome="partial", left=lacking or [turn.text])
        return Answered(answer=turn.text, outcome="not_in_files" if turn.form == "not_in_files" else "not_done")
    if lacking and not job.changed and all(each.kind != "tell" for each in job.request.wanted):
        return Answered(answer=f"no step was found to {' or to '.join(lacking)}", outcome="not_done")
    left, last = turn.left or lacking, kept_steps(job)[-1:]
    is_last_result = job.request.reason == "continue" and _parts(turn.text, job) == [Reference(s.id) for s in last]
    return Answered(
        answer=None if is_last_result else _filled(turn.text, job),
        outcome="partial" if left else "done",
        left=left,
        warnings=[*turn.warnings, *warnings_on_sources(job, job.finished)],
    )


def warnings_on_sources(job: PlanJob, steps: Sequence[Step]) -> list[str]:
    # Saving the user's own words needs no source.
    is_the_models = not steps or any(spec.uses_model for step in steps if (spec := job.tools.get(step.tool or "")))
    if is_the_models and rests_on_nothing(steps, job):
        return ["No file was opened for this, so it rests on the model's own knowledge and the folder's listing."]
    return []


def answer_as_step(job: PlanJob, turn: Turn, answered: Answered) -> Step | None:
    """As a step, an answer can quote a result of any length, and fail the goal's check without taking a result down."""
    if turn.form != "answer" or answered.outcome == "not_done" or ECHO not in job.tools:
        return None
    parts = _parts(turn.text, job)
    quotes_a_blob = any(isinstance(part, Reference) and job.request.results[part.root].ref for part in parts)
    is_long = answered.answer and (quotes_a_blob or len(answered.answer.encode()) > job.settings.max_goal_bytes)
    if not (job.request.checked or is_long):
        return None
    text = "".join(escape(part) if isinstance(part, str) else str(part) for part in parts)
    return code_step(job, ECHO, "Give the answer").model_copy(update={"args": {"text": text}})
