"""What a small model gets wrong in a plan, put right by code, or else refused with the reason."""

import re
from itertools import pairwise
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import MERGE, Plan, Step
from planloop_contracts.references import parse, references_in, text_of
from planloop_planner.draft import GOAL, fresh_id, result_of, substitute, with_args
from planloop_planner.instructions import spell_out
from planloop_planner.situation import TAUGHT, Situation
from planloop_planner.wording import key_words

_QUESTION_ARGUMENT = {"ask": "prompt", "compute": "question", "query_table": "question", "search": "query"}
_MATERIAL = ("search", "read_file", "compare_files")
_WHOLE_TABLE_BYTES = 3000
_ALL_TEXTS_BYTES = 12_000
_SEVERAL = re.compile(r"\b(?:notes|files|documents|texts|reports|letters|minutes|folder|everything)\b", re.I)
_PROSE = re.compile(r"\b(?:sentences?|note|summary|paragraph|report|e-?mail)\b(?!\.\w)", re.I)
_ARITHMETIC = re.compile(r"\b(?:add (?:\w+ )?up|sum of|total|average|altogether|combined|multiply|calculate)\b", re.I)


def complete_plan(steps: list[Step], situation: Situation) -> Plan:
    steps = _drop_second_answers(steps, situation)
    steps = _look_in_the_right_place(_drop_unasked_writes(steps, situation), situation)
    for fix in (_read_all_that_is_meant, _write_what_was_asked, _keep_the_goals_words):
        steps = fix(steps, situation)
    steps = spell_out(_calculate_exactly(_use_every_result(steps, situation), situation), situation)
    if steps[-1].tool == "write_file" and "echo" in situation.tools:
        texts = dict.fromkeys(text_of(step.args.get("text", "")) for step in steps if step.tool == "write_file")
        return Plan(steps=steps, merge=Step(id=MERGE, tool="echo", args={"text": "\n\n".join(texts)}))
    return Plan(steps=steps)


def _drop_second_answers(steps: list[Step], situation: Situation) -> list[Step]:
    """Once an `ask` has had the whole goal, another that brings in nothing new only repeats it, or spoils it."""
    if sum(step.tool == "write_file" for step in steps) > 1 or len(situation.wording.targets) > 1:
        return steps
    for first, second in pairwise(steps):
        seen = {first.id, *first.steps_read()}
        if first.tool == second.tool == "ask" and GOAL in seen and set(second.steps_read()) <= seen:
            return [substitute(step, second.id, result_of(first.id)) for step in steps if step is not second]
    return steps


def _drop_unasked_writes(steps: list[Step], situation: Situation) -> list[Step]:
    wording = situation.wording
    kept: list[Step] = []
    for number, step in enumerate(steps):
        if step.tool != "write_file":
            kept.append(step)
            continue
        path = text_of(step.args.get("path", ""))
        if path in situation.files and path not in wording.targets and not wording.edits and wording.may_write:
            raise PlanloopError(
                "invalid_plan", f"step {step.id}: the goal does not ask to change {path}; use a new name"
            )
        is_repeated = any(later.tool == step.tool and later.args.get("path") == path for later in steps[number + 1 :])
        if wording.may_write and not is_repeated:
            kept.append(step)
        else:
            steps[number + 1 :] = [
                substitute(s, step.id, text_of(step.args.get("text", ""))) for s in steps[number + 1 :]
            ]
    if not kept:
        raise PlanloopError("invalid_plan", "the goal does not ask for a file; answer it")
    return kept


def _look_in_the_right_place(steps: list[Step], situation: Situation) -> list[Step]:
    """A model guesses a note from its name, answers from memory, or reads a table that is too long to count in."""
    wording, texts = situation.wording, situation.survey.texts
    offered = {tool.name for tool in situation.offered}
    for step in steps:
        path = text_of(step.args.get("path", ""))
        is_table = any(table.path == path for table in situation.survey.tables) and path in situation.files
        is_asked = any(step.id in later.steps_read() and later.tool in ("ask", "compute") for later in steps)
        if step.tool == "read_file" and is_table and is_asked and situation.files[path].size > _WHOLE_TABLE_BYTES:
            raise PlanloopError("invalid_plan", f"step {step.id}: {path} is too long to read; use query_table")
    if any(step.tool not in TAUGHT for step in steps):
        return steps
    while (
        len(steps) > 1
        and steps[-1].tool in _MATERIAL
        and steps[-2].tool == "ask"
        and steps[-2].id not in steps[-1].steps_read()
    ):
        steps = steps[:-1]
    used = {step.tool for step in steps}
    reads = [step for step in steps if step.tool == "read_file"]
    notes = {text.path for text in texts}
    search = Step(id="found", tool="search", args={"query": result_of(GOAL)})
    can_search = "search" in offered and wording.asks and not wording.named and not wording.edits
    if can_search and len(reads) == 1 and len(notes) > 1 and text_of(reads[0].args.get("path", "")) in notes:
        return [search.model_copy(update={"id": step.id}) if step is reads[0] else step for step in steps]
    if used <= {"ask", "compute", "write_file"}:
        taken = [step.id for step in steps]
        wanted = key_words(situation.request.goal)
        if unread := [path for path in wording.named if path in notes and "read_file" in offered]:
            return [
                Step(id=fresh_id(f"file{n}", taken), tool="read_file", args={"path": p})
                for n, p in enumerate(unread, 1)
            ] + steps
        if can_search and any(2 * len(text.words & wanted) >= max(len(wanted), 3) for text in texts):
            return [search.model_copy(update={"id": fresh_id(search.id, taken)}), *steps]
        if wording.named and "query_table" in offered:
            raise PlanloopError("invalid_plan", f"no step reads {wording.named[0]}; use query_table")
    return steps


def _read_all_that_is_meant(steps: list[Step], situation: Situation) -> list[Step]:
    """Asked about "the notes", a model reads the first. Words that fit some files' names narrow that to those."""
    read = {text_of(step.args.get("path", "")) for step in steps if step.tool == "read_file"}
    wording, goal = situation.wording, situation.request.goal
    if not read or wording.named or wording.edits or not _SEVERAL.search(goal):
        return steps
    texts, wanted = [text.path for text in situation.survey.texts], key_words(goal)
    meant = [path for path in texts if key_words(str(PurePosixPath(path).with_suffix(""))) & wanted] or texts
    if not read <= set(meant) or sum(situation.files[path].size for path in meant) > _ALL_TEXTS_BYTES:
        return steps
    for path in (path for path in meant if path not in read):
        more = Step(id=fresh_id("file", [step.id for step in steps]), tool="read_file", args={"path": path})
        steps = [more, *steps]
    return steps


def _keep_the_goals_words(steps: list[Step], situation: Situation) -> list[Step]:
    """A paraphrase loses conditions, so a step that has the whole goal to answer gets the goal itself."""
    working = [step for step in steps if step.tool not in (*_MATERIAL, "write_file")]
    if len(working) == 1 and (argument := _QUESTION_ARGUMENT.get(working[0].tool or "")):
        (step,) = working
        if step.tool == "compute" and _is_the_goals_sum(text_of(step.args.get(argument)), situation.goal):
            return steps
        if step.tool != "query_table" or not any(other.tool == "write_file" for other in steps):
            used = [str(ref) for ref in references_in(step.args.get(argument)) if ref.root != GOAL]
            whole = with_args(step, **{argument: " ".join([result_of(GOAL), *used])})
            return [whole if other is step else other for other in steps]
    return steps


def _is_the_goals_sum(question: str, goal: str) -> bool:
    """A bare calculation on exactly the goal's numbers, large ones among them, is done with no model and no slip."""
    numbers = [sorted(re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", t))) for t in (question, goal)]
    is_bare = re.fullmatch(r"[\d\s.()+*/^-]+", question) and "%" not in goal and "$" not in goal
    return bool(is_bare) and numbers[0] == numbers[1] and sum(len(number) > 3 for number in numbers[0]) > 1


def _write_what_was_asked(steps: list[Step], situation: Situation) -> list[Step]:
    wording = situation.wording
    writes = [step for step in steps if step.tool == "write_file"]
    if not wording.must_write or any(step.tool != "write_file" and has_effects(step, situation) for step in steps):
        return steps
    unwritten = [path for path in wording.targets if not any(step.args.get("path") == path for step in writes)]
    if not writes and len(unwritten) == 1:
        args = {"path": unwritten[0], "text": result_of(steps[-1].id)}
        return [*steps, Step(id=fresh_id("save", [step.id for step in steps]), tool="write_file", args={**args})]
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
    if can_ask and (len(unused) > 1 or is_material):
        done.append(Step(id=answer_id, tool="ask", args={"prompt": " ".join([result_of(GOAL), *unused])}))
    return done


def _calculate_exactly(steps: list[Step], situation: Situation) -> list[Step]:
    """A model that is asked to add up what a file holds does it in its head, and slips."""
    *material, last = steps
    reads_files = material and all(step.tool in ("read_file", "compare_files") for step in material)
    is_sum = _ARITHMETIC.search(situation.request.goal) and not _PROSE.search(situation.goal)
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
    wants_prose = _PROSE.search(situation.goal)
    is_data = PurePosixPath(text_of(write.args.get("path", ""))).suffix.lower() == ".csv"
    is_bare = len(parts) == 1 and sources <= {"query_table", "compute"} and bool(wants_prose) and not is_data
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
