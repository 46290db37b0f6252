"""Closed questions on the goal, by which a check learns what its words mean. Each is asked once for all tries."""

from collections.abc import Awaitable, Callable, Sequence

from planloop_planner.job import PlanJob
from planloop_planner.turns.steps import brief
from planloop_runtime.prompts import Prompt, load_prompt

_GOAL_CHARACTERS = 800
_LIST_TOKENS = 60
_REQUESTS_TOKENS = 160
_REQUESTS = r"[^\n]{1,240}(\n[^\n]{1,240}){0,2}"


def question_on(goal: str, name: str, **blanks: str) -> Prompt:
    return load_prompt("planloop_planner", name).fill(goal=brief(goal, _GOAL_CHARACTERS), **blanks)


async def ask_for_list(job: PlanJob, name: str, entry: str) -> list[str]:
    """The entries of the model's reply to that prompt, each of that pattern."""

    async def ask(prompt: Prompt) -> str:
        return (await job.model.ask(prompt, role="plan", max_tokens=_LIST_TOKENS, pattern=f"{entry}(; {entry})*")).text

    return (await _once(job, name, ask)).split(";")


async def ask_for_requests(job: PlanJob) -> list[str]:
    """The goal, as up to three requests that each stand alone."""

    async def ask(prompt: Prompt) -> str:
        reply = await job.model.ask(prompt, role="plan", max_tokens=_REQUESTS_TOKENS, pattern=_REQUESTS)
        return "" if reply.truncated else reply.text

    return list(filter(None, map(str.strip, (await _once(job, "separate", ask)).splitlines())))


async def either(job: PlanJob, name: str, **blanks: str) -> str:
    """The model's choice of the two words that the prompt is named after."""
    return await _once(job, name, lambda prompt: job.model.choose(prompt, name.split("_or_"), "plan"), **blanks)


async def file_to_change(job: PlanJob, paths: Sequence[str]) -> str | None:
    """The one of them that the goal wants changed. None for all of them."""
    choices, files = [*paths, "all"], ", ".join(paths)
    chosen = await _once(job, "which_file", lambda prompt: job.model.choose(prompt, choices, "plan"), files=files)
    return chosen if chosen in paths else None


async def _once(job: PlanJob, name: str, ask: Callable[[Prompt], Awaitable[str | None]], **blanks: str) -> str:
    prompt = question_on(job.goal, name, **blanks)
    if (key := (name, prompt.messages[-1].content)) not in job.replies:
        job.replies[key] = await ask(prompt) or ""
    return job.replies[key]
