"""Closed questions on the goal, by which a check learns what its words mean."""

import re
from collections.abc import Sequence

from planloop_planner.job import PlanJob
from planloop_planner.turns.steps import brief
from planloop_runtime.prompts import Prompt, load_prompt

_GOAL_CHARACTERS = 800
_REPLY_TOKENS = 60


def question_on(goal: str, name: str, **blanks: str) -> Prompt:
    return load_prompt("planloop_planner", name).fill(goal=brief(goal, _GOAL_CHARACTERS), **blanks)


async def ask_closed(job: PlanJob, name: str, pattern: str, **blanks: str) -> str:
    """The model's reply to that prompt. However many tries need it, it is asked once."""
    prompt = question_on(job.goal, name, **blanks)
    if (key := (name, prompt.messages[-1].content)) not in job.replies:
        reply = await job.model.ask(prompt, role="plan", max_tokens=_REPLY_TOKENS, pattern=pattern, on_text=None)
        job.replies[key] = reply.text.strip()
    return job.replies[key]


async def either(job: PlanJob, name: str, **blanks: str) -> str:
    """The model's choice of the two words that the prompt is named after."""
    return (await ask_closed(job, name, name.replace("_or_", "|"), **blanks)).casefold()


async def file_to_change(job: PlanJob, paths: Sequence[str]) -> str | None:
    """The one of them that the goal wants changed. None for all of them."""
    chosen = await ask_closed(job, "which_file", "|".join([*map(re.escape, paths), "all"]), files=", ".join(paths))
    return chosen if chosen in paths else None
