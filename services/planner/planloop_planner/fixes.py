"""What a small model gets wrong in a plan, put right by code, or else refused with the reason."""

import re
from itertools import combinations
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import INPUTS, parse, references_in, text_of
from planloop_planner.cleaning import clean_as_asked, clean_together
from planloop_planner.draft import GOAL, fresh_id, result_of, substitute, with_args
from planloop_planner.file_work import with_markup_kept
from planloop_planner.instructions import spell_out
from planloop_planner.material import (
    MATERIAL,
    look_in_the_right_place,
    read_all_that_is_meant,
    with_all_that_bears_on_it,
    with_one_query,
)
from planloop_planner.outputs import WRITERS, with_answer, with_question_apart, with_right_writers, without_loose_ends
from planloop_planner.overwrites import refuse_invented_tables
from planloop_planner.situation import TAUGHT, Situation
from planloop_planner.tables_or_texts import ask_the_texts_too
from planloop_planner.wording import PROSE

_QUESTION_ARGUMENT = {
    "ask": "prompt",
    "compute": "question",
    "query_table": "question",
    "query_texts": "question",
    "search": "query",
    "write_code": "request",
}
_REPEATS = re.compile(r"\b(?:twice|times|again|repeat\w*|another|more|two|three|four|five)\b", re.I)
_ARITHMETIC = re.compile(r"\b(?:add (?:\w+ )?up|sum of|total|average|altogether|combined|multiply|calculate)\b", re.I)


def complete_plan(steps: list[Step], situation: Situation) -> Plan:
    for fix in (
        with_one_query,
        _drop_second_answers,
        _drop_unasked_writes,
        look_in_the_right_place,
        read_all_that_is_meant,
        clean_together,
        with_right_writers,
        _write_what_was_asked,
        without_loose_ends,
        _keep_the_goals_words,
        ask_the_texts_too,
        with_all_that_bears_on_it,
        _use_every_result,
        with_question_apart,
        _calculate_exactly,
        clean_as_asked,
        spell_out,
    ):
        steps = fix(steps, situation)
    refuse_invented_tables(steps, situation)
    return with_answer(with_markup_kept(steps, set(situation.files)), situation)


def _drop_second_answers(steps: list[Step], situation: Situation) -> list[Step]:
    """Once a step has had the whole goal, another that brings in nothing new only repeats it, or spoils it."""
    has_one_text = sum(step.tool == "write_file" for step in steps) <= 1 and len(situation.wording.targets) <= 1
    wants_prose = PROSE.search(situation.goal) or situation.wording.may_write
    repeats = _REPEATS.search(situation.goal)
    for first, second in combinations(steps, 2):
        seen = {first.id, *first.steps_read()}
        is_reworded = second.tool in ("ask", "compute") and set(second.steps_read()) <= seen and GOAL in seen
        is_final = first.tool in ("query_table", "query_texts", "write_code") and not wants_prose
        is_stutter = first.tool not in TAUGHT and steps.index(second) == steps.index(first) + 1 and not repeats
        is_same = (first.tool, first.args) == (second.tool, second.args)
        is_copy = is_same and (first.tool in _QUESTION_ARGUMENT or is_stutter)
        if is_copy or (is_reworded and (is_final or (first.tool == second.tool == "ask" and has_one_text))):
            rest = [substitute(step, second.id, result_of(first.id)) for step in steps if step is not second]
            return _drop_second_answers(rest, situation)
    return steps


def _drop_unasked_writes(steps: list[Step], situation: Situation) -> list[Step]:
    wording = situation.wording
    kept: list[Step] = []
    for number, step in enumerate(steps):
        if step.tool not in WRITERS:
            kept.append(step)
            continue
        path = text_of(step.args.get("path", ""))
        if path in situation.files and path not in wording.targets and not wording.edits and wording.may_write:
            raise PlanloopError(
                "invalid_plan", f"step {step.id}: the goal does not ask to change {path}; use a new name"
            )
        is_repeated = any(later.tool in WRITERS and later.args.get("path") == path for later in steps[number + 1 :])
        if wording.may_write and not is_repeated:
            kept.append(step)
        else:
            content = text_of(step.args.get("text", step.args.get("table", "")))
            steps[number + 1 :] = [substitute(later, step.id, content) for later in steps[number + 1 :]]
    if not kept:
        raise PlanloopError("invalid_plan", "the goal does not ask for a file; answer it")
    return kept


def _keep_the_goals_words(steps: list[Step], situation: Situation) -> list[Step]:
    """A paraphrase loses conditions, so a step that has the whole goal to answer gets the goal itself."""
    working = [step for step in steps if step.tool not in (*MATERIAL, *WRITERS)]
    if len(working) == 1 and (argument := _QUESTION_ARGUMENT.get(working[0].tool or "")):
        (step,) = working
        written = text_of(step.args.get(argument))
        if result_of(GOAL) not in written and not (
            step.tool == "compute" and _is_the_goals_sum(written, situation.goal)
        ):
            # The goal brings the inputs along.
            results = dict.fromkeys(str(ref) for ref in references_in(written) if ref.root != INPUTS)
            whole = with_args(step, **{argument: " ".join([result_of(GOAL), *results])})
            return [whole if other is step else other for other in steps]
    return steps


def _is_the_goals_sum(question: str, goal: str) -> bool:
    """A bare calculation on exactly the goal's numbers, large ones among them, is done with no model and no slip."""
    numbers = [sorted(re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", t))) for t in (question, goal)]
    is_bare = re.fullmatch(r"[\d\s.()+*/^-]+", question) and "%" not in goal and "$" not in goal
    return bool(is_bare) and numbers[0] == numbers[1] and sum(len(number) > 3 for number in numbers[0]) > 1


def _write_what_was_asked(steps: list[Step], situation: Situation) -> list[Step]:
    wording = situation.wording
    writes = [step for step in steps if step.tool in WRITERS]
    if not wording.must_write or any(step.tool not in WRITERS and has_effects(step, situation) for step in steps):
        return steps
    unwritten = [path for path in wording.targets if not any(step.args.get("path") == path for step in writes)]
    if not writes and len(unwritten) == 1:
        args = {"path": unwritten[0], "text": result_of(steps[-1].id)}
        save = Step(id=fresh_id("save", [step.id for step in steps]), tool="write_file", args={**args})
        return with_right_writers([*steps, save], situation)
    if unwritten or not writes:
        raise PlanloopError("invalid_plan", f"no step saves {' or '.join(unwritten) or 'the file'}; add write_file")
    return steps


def _use_every_result(steps: list[Step], situation: Situation) -> list[Step]:
    """Hands each result that nothing reads to the next step that can take it, and adds that step if there is none."""
    done: list[Step] = []
    answer_id = fresh_id("answer", [step.id for step in steps])
    can_ask = "ask" in situation.tools

    def loose(later: list[Step]) -> list[str]:
        read = {name for step in (*done, *later) for name in step.steps_read()}
        return [result_of(step.id) for step in done if step.id not in read and not has_effects(step, situation)]

    for number, step in enumerate(steps):
        unused = loose(steps[number:])
        if step.tool in ("ask", "compute") and (argument := _QUESTION_ARGUMENT[step.tool]) in step.args:
            step = with_args(step, **{argument: " ".join([text_of(step.args[argument]), *unused])})
        elif step.tool == "write_file" and done and done[-1].tool == "ask" and unused == [result_of(done[-1].id)]:
            step = with_args(step, text=unused[0])
        elif step.tool == "write_file" and can_ask and (unused or _needs_writing(step, done, situation)):
            used = [str(ref) for ref in references_in(step.args.get("text")) if ref.root != GOAL]
            text_id = fresh_id("text", [other.id for other in (*steps, *done)])
            done.append(Step(id=text_id, tool="ask", args={"prompt": " ".join([result_of(GOAL), *used, *unused])}))
            step = with_args(step, text=result_of(text_id))
        done.append(step)
    unused = loose([])
    if done[-1].tool in ("fetch_page", "web_search"):
        unused = list(dict.fromkeys([*unused, result_of(done[-1].id)]))
    is_material = done[-1].tool in ("search", "compare_files", "web_search") or (
        done[-1].tool in ("read_file", "fetch_page") and situation.wording.asks
    )
    are_calls = all(step.tool not in TAUGHT for step in done if result_of(step.id) in unused)
    if can_ask and ((len(unused) > 1 and not are_calls) or is_material):
        done.append(Step(id=answer_id, tool="ask", args={"prompt": " ".join([result_of(GOAL), *unused])}))
    return done


def _calculate_exactly(steps: list[Step], situation: Situation) -> list[Step]:
    """A model that is asked to add up what a file holds does it in its head, and slips."""
    *material, last = steps
    reads_files = material and all(step.tool in ("read_file", "compare_files") for step in material)
    is_sum = _ARITHMETIC.search(situation.request.goal) and not PROSE.search(situation.goal)
    if reads_files and is_sum and last.tool == "ask" and "compute" in situation.tools:
        return [*material, last.model_copy(update={"tool": "compute", "args": {"question": last.args.get("prompt")}})]
    return steps


def _needs_writing(write: Step, earlier: list[Step], situation: Situation) -> bool:
    """Whether its text is something other than the content: raw material, the goal, or the planner's own invention."""
    parts = parse(text_of(write.args.get("text", "")))
    tools = {step.id: step.tool for step in earlier}
    sources = {tools.get(part.root, part.root) for part in parts if not isinstance(part, str)}
    if not sources:
        written = re.findall(r"\w+", "".join(map(str, parts)).lower())
        return not set(written) <= set(re.findall(r"\w+", situation.goal.lower()))
    wants_prose = PROSE.search(situation.goal)
    is_data = PurePosixPath(text_of(write.args.get("path", ""))).suffix.lower() == ".csv"
    is_bare = (
        len(parts) == 1 and sources <= {"query_table", "query_texts", "compute"} and bool(wants_prose) and not is_data
    )
    is_copy = re.search(
        r"\b(?:copy|duplicate|back ?up|combine|concatenate|merge|join|append|add)\b", situation.goal, re.I
    )
    return is_bare or bool(sources & {GOAL, "search", "compare_files"}) or ("read_file" in sources and not is_copy)


def has_effects(step: Step, situation: Situation) -> bool:
    spec = situation.tools.get(step.tool or "")
    if step.tool == "python":
        return bool(
            re.search(r"write|save|\.to_|dump|rename|remove|unlink|shutil|file=", text_of(step.args.get("code")))
        )
    return spec is None or spec.effects != "none"
