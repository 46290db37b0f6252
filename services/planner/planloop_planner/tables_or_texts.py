"""In a folder with both, a small model puts every question to a table. Code sees where the question's words are."""

import re

from planloop_contracts.plan import Step
from planloop_planner.draft import GOAL, result_of, with_args
from planloop_planner.situation import Situation
from planloop_planner.wording import key_words

_OVER_ROWS = re.compile(
    r"\b(?:total|sum|average|mean|median|count|share|percent\w*|each|per|every|list|top|most|least|fewest"
    r"|(?:high|low|larg|bigg|small|long|short|cheap|busi)\w?est)\b",
    re.I,
)
_PERHAPS_OVER_ROWS = re.compile(r"\b(?:how (?:many|much)|which|number of)\b", re.I)


def ask_the_texts_too(steps: list[Step], situation: Situation) -> list[Step]:
    """A query on the whole goal goes to the texts if they are its subject, and else falls back on them."""
    survey = situation.survey
    names_a_table = any(table.path in situation.wording.named for table in survey.tables)
    makes_a_table = any(step.tool in ("save_table", "draw_chart") for step in steps)
    if not survey.texts or names_a_table or makes_a_table or "query_texts" not in situation.tools:
        return steps

    def redirected(step: Step) -> Step:
        if step.tool != "query_table":
            return step
        if step.args.get("question") == result_of(GOAL) and _is_about_a_text(situation):
            return step.model_copy(update={"tool": "query_texts", "args": {"question": result_of(GOAL)}})
        return with_args(step, or_texts=True)

    return list(map(redirected, steps))


def _is_about_a_text(situation: Situation) -> bool:
    """A text that has the goal's words may only give a rule for a table, so a question on many rows stays there."""
    goal, survey = situation.request.goal, situation.survey
    wanted = key_words(goal)
    in_tables = wanted & frozenset().union(*(table.words for table in survey.tables))
    # The survey has a named text first, and else the one that shares most words.
    in_text = wanted & survey.texts[0].words
    if in_tables - in_text or (in_tables and _OVER_ROWS.search(goal)):
        return False
    return len(in_text - in_tables) > bool(in_tables and _PERHAPS_OVER_ROWS.search(goal))
