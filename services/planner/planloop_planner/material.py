"""Points a plan at the right files, with the tool that can cope with them."""

import re
from pathlib import PurePosixPath

from pydantic import JsonValue

from planloop_contracts.plan import Step
from planloop_contracts.references import references_in, text_of
from planloop_planner.draft import GOAL, fresh_id, result_of, substitute, with_args
from planloop_planner.glance import Entry
from planloop_planner.situation import TAUGHT, Situation
from planloop_planner.wording import PROSE, key_words
from planloop_workspace.documents.formats import is_packed

MATERIAL = ("search", "read_file", "compare_files")
_WHOLE_FILE_BYTES = 3000
_ALL_TEXTS_BYTES = 12_000
_PAGE_BYTES = 2000
"""A document's size says little about how much text it has."""
_NOTES_BYTES = 1200
_RELATED_TABLES = 4
SEVERAL = re.compile(r"\b(?:notes|files|documents|texts|reports|letters|minutes|folder|everything)\b", re.I)


def with_one_query(steps: list[Step], situation: Situation) -> list[Step]:
    """One query answers the whole goal. A model adds one for each table, and further looks that nothing reads."""
    if len(situation.wording.targets) <= 1:
        steps = [with_args(step, question=result_of(GOAL)) if _rewords_the_goal(step) else step for step in steps]
    whole = [step for step in steps if step.tool == "query_table" and step.args.get("question") == result_of(GOAL)]
    if not whole:
        return steps
    first, tables = whole[0], {table.path for table in situation.survey.tables}
    read = {name for step in steps for name in step.steps_read()}

    def is_spare(step: Step) -> bool:
        files = {*paths_of(step), *_files_read([step])}
        is_named_apart = bool((files - set(paths_of(first))) & set(situation.wording.named))
        is_look = step.tool in ("query_table", "read_file", "compare_files") and files <= tables
        if step.tool == "compute" and step.id not in read and not step.steps_read():
            return True
        return step is not first and is_look and not is_named_apart and (step in whole or step.id not in read)

    spare = list(filter(is_spare, steps))
    paths = dict.fromkeys(path for step in whole if step is first or step in spare for path in paths_of(step))
    steps = [with_args(step, path=[*paths]) if step is first else step for step in steps if step not in spare]
    for gone in spare:
        steps = [substitute(step, gone.id, result_of(first.id)) for step in steps]
    return steps


def _rewords_the_goal(step: Step) -> bool:
    roots = [reference.root for reference in references_in(step.args.get("question"))]
    return step.tool == "query_table" and roots == [GOAL]


def paths_of(step: Step) -> list[str]:
    listed = step.args.get("path", [])
    return list(map(text_of, listed if isinstance(listed, list) else [listed]))


def look_in_the_right_place(steps: list[Step], situation: Situation) -> list[Step]:
    """A model guesses a note from its name, answers from memory, or reads a table that is too long to count in."""
    if any(step.tool not in TAUGHT for step in steps):
        return steps
    while len(steps) > 1 and steps[-1].tool in MATERIAL and steps[-2].tool == "ask" and not steps[-1].steps_read():
        steps = steps[:-1]
    wording, survey = situation.wording, situation.survey
    used, wanted = {step.tool for step in steps}, key_words(situation.request.goal)
    only_answers = wording.asks and not wording.must_write and not wording.edits and not PROSE.search(situation.goal)
    read = _files_read(steps)
    if used <= {*MATERIAL, "ask", "compute", "write_file", "save_table", "draw_chart", "query_texts"}:
        long = [t for t in survey.tables if t.path in read and situation.files[t.path].size > _WHOLE_FILE_BYTES]
        named = [t for t in survey.tables if t.path in wording.named and not read]
        fitting = [t for t in survey.tables[:1] if not read and not wording.named and _fits(t, wanted, survey.texts)]
        is_copy = used <= {"read_file", "write_file"} and not wording.targets
        if (tables := long or named or fitting) and not is_copy and "query_table" in situation.tools:
            return _by_query(steps, [table.path for table in tables])
    texts = {text.path for text in survey.texts}
    is_whole = set(read) <= set(wording.named) and sum(situation.files[path].size for path in read) <= _WHOLE_FILE_BYTES
    is_about = any(2 * len(text.words & wanted) >= max(len(wanted), 3) for text in survey.texts)
    is_guess = len(texts) > 1 and not wording.named and not SEVERAL.search(situation.goal)
    if only_answers and used <= {"search", "read_file", "ask", "compute"} and "query_texts" in situation.tools:
        is_long = bool(read) and bool(wording.named) and not is_whole
        if set(read) <= texts and ("search" in used or is_long or (is_guess and (read or is_about))):
            return [Step(id="answer", tool="query_texts", args={"question": result_of(GOAL)})]
    if used <= {"ask", "compute", "write_file"} and "read_file" in situation.tools:
        for path in (path for path in reversed(wording.named) if path in texts):
            steps = [_reading(path, steps), *steps]
    return steps


def _files_read(steps: list[Step]) -> list[str]:
    names = {"read_file": ("path",), "compare_files": ("first", "second")}
    return [text_of(step.args.get(name, "")) for step in steps for name in names.get(step.tool or "", ())]


def _fits(table: Entry, wanted: set[str], texts: list[Entry]) -> bool:
    """Whether the goal speaks of its columns, and of it more than of any text."""
    shared = len(table.words & wanted)
    names_a_column = bool(key_words(" ".join((table.path, *(table.columns or ())))) & wanted)
    return names_a_column and 3 * shared >= len(wanted) and all(shared > len(text.words & wanted) for text in texts)


def _by_query(steps: list[Step], paths: list[str]) -> list[Step]:
    """One query takes the place of all but the steps that save."""
    path: JsonValue = paths[0] if len(paths) == 1 else [*paths]
    kept = [step for step in steps if step.tool in ("write_file", "save_table", "draw_chart")]
    name = fresh_id("data", [step.id for step in steps])
    for gone in {step.id for step in steps} - {step.id for step in kept}:
        kept = [substitute(step, gone, result_of(name)) for step in kept]
    return [Step(id=name, tool="query_table", args={"path": path, "question": result_of(GOAL)}), *kept]


def _reading(path: str, steps: list[Step]) -> Step:
    return Step(id=fresh_id("file", [step.id for step in steps]), tool="read_file", args={"path": path})


def read_all_that_is_meant(steps: list[Step], situation: Situation) -> list[Step]:
    """Asked about "the notes", a model reads the first. Words that fit some files' names narrow that to those."""
    read = {text_of(step.args.get("path", "")) for step in steps if step.tool == "read_file"}
    wording, goal = situation.wording, situation.request.goal
    if not read or wording.named or wording.edits or not SEVERAL.search(goal):
        return steps
    texts, wanted = [text.path for text in situation.survey.texts], key_words(goal)
    meant = [path for path in texts if key_words(str(PurePosixPath(path).with_suffix(""))) & wanted] or texts
    if not read <= set(meant):
        return steps
    sizes = (
        min(situation.files[path].size, _PAGE_BYTES) if is_packed(path) else situation.files[path].size
        for path in meant
    )
    is_too_much = situation.survey.unlisted or sum(sizes) > _ALL_TEXTS_BYTES
    if is_too_much and len(read) == 1 and "search" in situation.tools:
        searching = {"tool": "search", "args": {"query": result_of(GOAL)}}
        return [step.model_copy(update=searching) if step.tool == "read_file" else step for step in steps]
    for path in (path for path in meant if path not in read and not is_too_much):
        steps = [_reading(path, steps), *steps]
    return steps


def with_all_that_bears_on_it(steps: list[Step], situation: Situation) -> list[Step]:
    """A model leaves out a table that its query has to join, and a note that gives a rule for it."""
    survey, named = situation.survey, situation.wording.named
    queries = [step for step in steps if step.tool == "query_table"]
    wanted = key_words(situation.request.goal)
    short = [text for text in survey.texts if situation.files[text.path].size <= _NOTES_BYTES]
    notes = [t.path for t in short if t.path in named or 2 * len(t.words & wanted) >= max(len(wanted), 6)][:1]
    if queries and notes and "read_file" in situation.tools and not situation.wording.edits:
        unread = [step for step in steps if step.tool == "query_texts" or step.args.get("path") == notes[0]]
        steps = [step for step in steps if step not in unread]
        steps = [note := _reading(notes[0], [*steps, *unread]), *steps]
        for gone in unread:
            steps = [substitute(step, gone.id, "") for step in steps]
        steps = [with_args(step, notes=result_of(note.id)) if step.tool == "query_table" else step for step in steps]
    if len(named) == 1 and named[0] in (text.path for text in survey.texts):
        steps = [with_args(step, path=named[0]) if step.tool == "query_texts" else step for step in steps]
    return [_with_related(step, situation, len(queries)) if step.tool == "query_table" else step for step in steps]


def _with_related(query: Step, situation: Situation, queries: int) -> Step:
    tables, named = situation.survey.tables, situation.wording.named
    paths = paths_of(query)
    chosen = [table for table in tables if table.path in paths]
    if not chosen:
        return query
    twins = [t.path for t in tables if t not in chosen and t.columns and t.columns in (c.columns for c in chosen)]
    is_meant = bool((key_words(" ".join(paths)) - key_words(" ".join(twins))) & key_words(situation.goal))
    if queries == 1 and not any(table.members for table in chosen):
        paths += [path for path in twins if path in named or not (named or is_meant)]
    paths = [path for path in paths if not any(path in table.members for table in chosen)]
    lists = [t.path for t in tables if t.kind == "list" and t not in chosen and t.path not in twins]
    paths += [path for path in lists if key_words(PurePosixPath(path).stem) & key_words(situation.goal)]
    related = [t.path for t in tables if t not in chosen and t.path not in twins and t.kind != "list"]
    query = with_args(query, path=paths[0] if len(paths) == 1 else [*paths])
    return with_args(query, related=[*related[:_RELATED_TABLES]]) if related else query
