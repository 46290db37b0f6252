"""Gives each file that a goal asks for the step that can make it, and the plan its answer."""

import re
from pathlib import PurePosixPath

from planloop_contracts.plan import MERGE, Plan, Step
from planloop_contracts.references import escape, text_of
from planloop_planner.draft import GOAL, fresh_id, result_of, with_args
from planloop_planner.situation import TAUGHT, Situation
from planloop_planner.wording import CHART_SUFFIXES, PROSE, SORTING

WRITERS = ("write_file", "save_table", "draw_chart")
TABLE_MAKERS = ("query_table", "clean_list")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson")
_KINDS = {"bar": r"\bbars?\b", "line": r"\bline\b", "pie": r"\bpie\b", "scatter": "scatter", "histogram": "histogram"}
_KEYED = re.compile(
    r"\b(?:map(?:s|ping)?|dict\w*|keyed|as (?:the )?keys|(?:an?|one|single|json) obje[ck]?t\w?)\b", re.I
)
_WANTS_ROWS = re.compile(rf"\b(?:tab|list|per line|duplicates|repeats|unique|distinct)|{SORTING}", re.I)
_LISTED = re.compile(r"\b(?:list|array) of\b|\bobjects\b", re.I)
_ALSO_ASKS = re.compile(
    r"(.+?)(?:[.;]\s+|,?\s+and\s+)((?:also |then )*(?:tell me|let me know|wh\w+|how)\b.+)", re.I | re.S
)


def with_right_writers(steps: list[Step], situation: Situation) -> list[Step]:
    """A table goes to its file by code, never through a model that would copy it out."""
    made = [step for step in steps if step.tool in TABLE_MAKERS]
    if made and situation.wording.must_write and all(step.tool in TAUGHT - {"python"} for step in steps):
        written = [step.args.get("path") for step in steps if step.tool in WRITERS]
        for path in (path for path in situation.wording.targets if path not in written):
            args = {"path": path, "text": result_of(made[-1].id)}
            steps = [*steps, Step(id=fresh_id("save", [step.id for step in steps]), tool="write_file", args={**args})]
    were_read = {name for step in steps for name in step.steps_read()}
    done: list[Step] = []
    for step in steps:
        done += _writer(step, done, steps, situation) if step.tool in WRITERS else [step]
    are_read = {name for step in done for name in step.steps_read()}
    return [step for step in done if step.tool != "ask" or step.id in are_read or step.id not in were_read]


def _writer(step: Step, earlier: list[Step], steps: list[Step], situation: Situation) -> list[Step]:
    path = text_of(step.args.get("path", ""))
    suffix, source = PurePosixPath(path).suffix.lower(), _table_behind(step, earlier)
    is_table = suffix in _TABLE_SUFFIXES or (
        suffix in (".md", ".txt", ".html")
        and not PROSE.search(situation.goal)
        and bool(step.tool == "save_table" or _WANTS_ROWS.search(situation.goal))
    )
    if suffix in CHART_SUFFIXES:
        tool = "draw_chart"
    elif suffix == ".xlsx" or (source and (is_table or source.tool == "clean_list")):
        tool = "save_table"
    else:
        tool = "write_file"
    content = step.args.get("text", step.args.get("table", ""))
    if tool == "write_file" or tool not in situation.tools:
        return [step.model_copy(update={"tool": "write_file", "args": {"path": path, "text": content}})]
    before = []
    if not source and not any(other.tool == "python" and other.id in step.steps_read() for other in earlier):
        material = [result_of(other.id) for other in earlier if other.tool not in (*WRITERS, "ask")]
        prompt = " ".join([f"{result_of(GOAL)}\nReply with only the data for it, as CSV with a header.", *material])
        before = [
            source := Step(id=fresh_id("rows", [s.id for s in (*steps, *earlier)]), tool="ask", args={"prompt": prompt})
        ]
    saving = step.model_copy(
        update={"tool": tool, "args": {"path": path, "table": result_of(source.id) if source else content}}
    )
    if tool == "draw_chart":
        named = [kind for kind, word in _KINDS.items() if re.search(word, situation.goal, re.I)]
        saving = with_args(saving, kind=named[0] if len(named) == 1 else step.args.get("kind", "bar"))
        if title := re.search(r"\btitled? ['\"\u201c](.+?)['\"\u201d]", situation.goal):
            saving = with_args(saving, title=escape(title[1]))
    elif suffix == ".json" and _KEYED.search(situation.goal) and not _LISTED.search(situation.goal):
        saving = with_args(saving, keyed=True)
    return [*before, saving]


def _table_behind(step: Step, earlier: list[Step]) -> Step | None:
    """The table that it was meant to save, even where the model passed that through other steps."""
    read = [other for other in reversed(earlier) if other.id in step.steps_read()]
    if any(other.tool not in (*TABLE_MAKERS, *WRITERS, "ask", "compute") for other in read):
        return None
    return next((other for other in (*read, *reversed(earlier)) if other.tool in TABLE_MAKERS), None)


def without_loose_ends(steps: list[Step], situation: Situation) -> list[Step]:
    """Where a goal wants only a table saved, a result that is not saved would be copied out by a model for nothing."""
    wants_more = situation.wording.asks or PROSE.search(situation.goal) or _ALSO_ASKS.fullmatch(situation.goal)
    if wants_more or not any(step.tool == "save_table" for step in steps):
        return steps
    kept: list[Step] = []
    for step in reversed(steps):
        is_read = any(step.id in (*later.steps_read(), *later.needs) for later in kept)
        is_echo = step.tool == "ask" and bool(set(step.steps_read()) & {s.id for s in steps if s.tool in TABLE_MAKERS})
        if is_read or not (step.tool in TABLE_MAKERS or is_echo):
            kept.insert(0, step)
    return kept


def with_question_apart(steps: list[Step], situation: Situation) -> list[Step]:
    """A goal that saves a table and then asks something takes two queries, since one would answer only half."""
    queries = [step for step in steps if step.tool == "query_table"]
    halves = _ALSO_ASKS.fullmatch(situation.goal)
    targets = situation.wording.targets
    if len(queries) != 1 or not halves or not targets or not all(path in halves[1] for path in targets):
        return steps
    if not any(step.tool in ("save_table", "draw_chart") for step in steps):
        return steps
    (query,) = queries
    asking = with_args(query, question=escape(f"{halves[1]}. That is done. Now answer only this: {halves[2]}"))
    asking = asking.model_copy(update={"id": fresh_id("answer", [step.id for step in steps])})
    return [*(with_args(step, question=escape(halves[1])) if step is query else step for step in steps), asking]


def with_answer(steps: list[Step], situation: Situation) -> Plan:
    """Where the last step's result is not all of it: the text that was saved, or the results of several calls."""
    read = {name for step in steps for name in step.steps_read()}
    ends = [step for step in steps if step.id not in read and (step.tool in WRITERS or step is steps[-1])]
    calls = [step for step in steps if step.id not in read and step.tool not in TAUGHT]
    if len(calls) > 1 and steps[-1] in calls:
        parts = [f"{escape(_call_text(step))}: {result_of(step.id)}" for step in calls]
    elif steps[-1].tool in WRITERS or any(step.tool in ("save_table", "draw_chart") for step in steps):
        parts = [text_of(s.args.get("text", "")) if s.tool == "write_file" else result_of(s.id) for s in ends]
        if ends and all(step.tool == "draw_chart" for step in ends):
            parts.append(text_of(ends[-1].args.get("table", "")))
    else:
        parts = []
    if not parts or parts == [result_of(steps[-1].id)] or "echo" not in situation.tools:
        return Plan(steps=steps)
    return Plan(steps=steps, merge=Step(id=MERGE, tool="echo", args={"text": "\n\n".join(dict.fromkeys(parts))}))


def _call_text(step: Step) -> str:
    return f"{step.tool}({', '.join(text_of(value)[:40] for value in step.args.values())})"
