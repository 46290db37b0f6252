"""Turns the planner's shorthand into what each step is told, and gives the steps their titles."""

import re
from collections.abc import Iterator

from planloop_contracts.plan import Step
from planloop_contracts.references import Reference, escape, parse, text_of
from planloop_planner.draft import GOAL, substitute, with_args
from planloop_planner.situation import Situation, brief

_COUNTS = ("one", "two", "three", "four", "five", "six")
_LENGTH = re.compile(
    r"(?<!first )(?<!last )(?<!most )(?<!least )(?<!under )(?<!than )(?<!or )(?<!to )(?<!-)"
    rf"\b({'|'.join(_COUNTS)}|[1-6])[- ](sentence|line|bullet point|bullet|paragraph)(?!\w*\s+(?:per|for each|each)\b)",
    re.I,
)
_TITLES = {
    "ask": "Write the answer",
    "compute": "Work it out",
    "query_table": "Query {path}",
    "sql": "Query {path}",
    "read_file": "Read {path}",
    "write_file": "Save {path}",
    "save_table": "Save {path}",
    "draw_chart": "Draw {path}",
    "clean_list": "Clean {path}",
    "query_texts": "Answer from the texts",
    "write_code": "Write the code",
    "search": "Search the files",
    "compare_files": "Compare {first} with {second}",
    "python": "Run Python",
    "shell": "Run {command}",
    "edit_file": "Edit {path}",
    "move_file": "Move {path} to {to}",
    "delete_file": "Delete {path}",
    "grep": "Find {pattern}",
}


def spell_out(steps: list[Step], situation: Situation) -> list[Step]:
    by_id = {step.id: step for step in steps}
    saved_as = {
        parts[0].root: text_of(step.args.get("path", ""))
        for step in steps
        if step.tool == "write_file"
        and len(parts := parse(text_of(step.args.get("text", "")))) == 1
        and isinstance(parts[0], Reference)
    }
    tables = {name for step in steps if step.tool in ("save_table", "draw_chart") for name in step.steps_read()}
    spelled = []
    for step in steps:
        path = saved_as.get(step.id)
        if step.tool in ("ask", "compute"):
            step = _with_material(step, by_id, path, situation)
        elif step.tool == "query_table" and (step.id in tables or (path or "").lower().endswith(".csv")):
            step = with_args(step, csv=True)
        title = f"Write the text of {path}" if step.tool == "ask" and path else _title(step)
        spelled.append(
            substitute(step, GOAL, situation.goal_template).model_copy(update={"title": step.title or title})
        )
    return spelled


def _with_material(step: Step, by_id: dict[str, Step], saved_as: str | None, situation: Situation) -> Step:
    """Sets the results that it reads above its request, each under a label that says what it is."""
    argument = "prompt" if step.tool == "ask" else "question"
    if not isinstance(written := step.args.get(argument), str):
        return step
    parts = parse(written)
    material: list[Reference] = []
    # Only references that trail the request are moved: one inside a sentence is part of it.
    while parts and (
        not str(parts[-1]).strip(" \n,.") or (isinstance(parts[-1], Reference) and parts[-1].root in by_id)
    ):
        if isinstance(part := parts.pop(), Reference) and part not in material:
            material.insert(0, part)
    request = "".join(escape(part) if isinstance(part, str) else str(part) for part in parts).strip()
    if step.tool == "compute" and Reference(GOAL) not in parts:
        return step
    lines = [request or str(Reference(GOAL))]
    if step.tool == "ask" and saved_as:
        lines += _file_instructions(saved_as, {by_id[reference.root].tool for reference in material}, situation)
        is_only_file = sum(other.tool == "write_file" for other in by_id.values()) == 1
        if is_only_file and (length := _length(situation)) and length[1] == "sentence":
            step = with_args(step, sentences=length[0])
    elif step.tool == "ask" and any(by_id[reference.root].tool == "search" for reference in material):
        lines.append("Answer from the passages alone. If they do not give the answer, say that the files do not say.")
    blocks = [f"{_label(by_id[reference.root])}\n{reference}" for reference in material]
    return with_args(step, **{argument: "\n\n".join([*blocks, "\n".join(lines)])})


def _file_instructions(path: str, sources: set[str | None], situation: Situation) -> Iterator[str]:
    length = _length(situation)
    exactly = f", in exactly {_COUNTS[length[0] - 1]} {length[1]}{'s' * (length[0] > 1)}" if length else ""
    yield f"Reply with only the text of {escape(path)}{exactly}."
    if re.search(r"\btranslat", situation.goal, re.I):
        yield "Translate every line, the first one too."
    if length and length[0] > 1 and sources & {"query_table", "compute"}:
        yield f"The first {length[1]} gives the answer with no figure. The second gives the figure."


def _length(situation: Situation) -> tuple[int, str] | None:
    """How many sentences, lines or the like are asked for. The last word on it counts, since comments come last."""
    if situation.wording.edits or not (lengths := _LENGTH.findall(situation.goal)):
        return None
    count, unit = (word.lower() for word in lengths[-1])
    return int(count) if count.isdecimal() else _COUNTS.index(count) + 1, unit


def _label(step: Step) -> str:
    question = text_of(step.args.get("question", ""))
    match step.tool:
        case "read_file":
            return f"File {text_of(step.args.get('path', ''))}:"
        case "search":
            return "Passages:"
        case "compare_files":
            return "Comparison:"
        case "query_table" | "query_texts" | "compute" if str(Reference(GOAL)) not in question:
            source = f" in {_names(step.args['path'])}" if "path" in step.args else ""
            return f'Result of "{question}"{source}:'
    return f"Result of {step.id}:"


def _title(step: Step) -> str | None:
    title = _TITLES.get(step.tool or "")
    return title and brief(re.sub(r"\{(\w+)\}", lambda blank: _names(step.args.get(blank[1], "")), title), 100)


def _names(paths: object) -> str:
    return " and ".join(map(str, paths)) if isinstance(paths, list) else str(paths)
