"""Gives `clean_list` every file and every action that the goal names."""

import re

from pydantic import JsonValue

from planloop_contracts.plan import Step
from planloop_contracts.references import text_of
from planloop_planner.draft import result_of, substitute, with_args
from planloop_planner.material import paths_of
from planloop_planner.outputs import TABLE_MAKERS
from planloop_planner.situation import Situation
from planloop_planner.wording import SORTING, key_words

_CLEANING_WORDS = {
    "lowercase": r"\blower.?case",
    "uppercase": r"\bupper.?case",
    "titlecase": r"\btitle.?case",
    "drop_invalid": r"\binvalid\b",
    "dedupe": r"\b(?:duplicates|repeats|doubles|dupes)\b|\bde-?dup|\b(?:each|every) \w+ (?:only )?once\b",
    "sort": SORTING,
}
_ON_CASE = re.compile(r"case|capital|caps|upper|lower|small letters|normali[sz]|standardi[sz]|consistent", re.I)
_FILLERS = key_words("order list file line save remove drop without")
_COMBINES = re.compile(r"\b(?:combine|merge|concatenate|together|into (?:one|a single))\b", re.I)


def clean_together(steps: list[Step], situation: Situation) -> list[Step]:
    """Asked to make one list of several, a model cleans each and saves the last, or writes a query."""
    wording, cleanings = situation.wording, [step for step in steps if step.tool == "clean_list"]
    named = [table for table in situation.survey.tables if table.path in wording.named]
    are_alike = len(named) > 1 and len({frozenset(table.columns or ()) for table in named}) == 1
    if not (are_alike and len(wording.targets) == 1 and _COMBINES.search(situation.goal)):
        return steps
    is_queried = any(step.tool == "query_table" for step in steps)
    are_lists = all(table.kind == "list" for table in named) and "clean_list" in situation.tools
    if not (cleanings or (is_queried and are_lists and _only_tidies(situation))):
        return steps
    first, *rest = [step for step in steps if step.tool in TABLE_MAKERS]
    actions = dict.fromkeys(text_of(action) for step in cleanings for action in _actions_of(step))
    whole = Step(id=first.id, tool="clean_list", args={"path": [table.path for table in named], "actions": [*actions]})
    steps = [whole if step is first else step for step in steps if step not in rest]
    for gone in rest:
        steps = [substitute(step, gone.id, result_of(first.id)) for step in steps]
    return steps


def _only_tidies(situation: Situation) -> bool:
    """The goal has no condition that would take a query."""
    files = map(re.escape, (*situation.wording.named, *situation.wording.targets))
    tidying = "|".join(_CLEANING_WORDS.values())
    rest = re.sub("|".join([*files, rf"(?:{tidying})\w*", _COMBINES.pattern]), " ", situation.goal, flags=re.I)
    has_conditions = key_words(rest) - _FILLERS or re.search(r"\d|\b(?:not|only|both|keep|Z)\b", rest, re.I)
    return bool(re.search(tidying, situation.goal, re.I)) and not has_conditions


def clean_as_asked(steps: list[Step], situation: Situation) -> list[Step]:
    """Of several things to do to a plain list, a model forgets one. It may also change the case unasked."""
    lists = {table.path for table in situation.survey.tables if table.kind == "list"}
    goal = re.sub(r"\b(?:not|never|without|don.t|keep)\b[^,.;]*", "", situation.goal, flags=re.I)
    asked = [verb for verb, words in _CLEANING_WORDS.items() if re.search(words, goal, re.I)]
    keeps_case = asked and not _ON_CASE.search(goal)

    def completed(step: Step) -> Step:
        if step.tool != "clean_list" or not set(paths_of(step)) <= lists:
            return step
        actions = [a for a in _actions_of(step) if not (keeps_case and re.match(r"\w+case\b", text_of(a)))]
        return with_args(step, actions=[*actions, *(verb for verb in asked if verb not in text_of(actions))])

    return list(map(completed, steps))


def _actions_of(step: Step) -> list[JsonValue]:
    return given if isinstance(given := step.args.get("actions"), list) else []
