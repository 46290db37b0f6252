"""Worked examples of analysis, such as a running total or a t-test, for the questions that need one."""

import tomllib
from functools import cache
from importlib.resources import files

from planloop_contracts.base import Authored
from planloop_contracts.phrases import clipped
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_workspace.tables.statistics import macros_for

_JUDGED_CHARACTERS = 400


class Analysis(Authored):
    kind: str
    question: str
    sql: str


@cache
def catalog() -> dict[str, Analysis]:
    written = tomllib.loads((files(__package__) / "analyses.toml").read_text(encoding="utf-8"))
    return {name: Analysis.model_validate(each) for name, each in written.items()}


async def analyses_for(question: str, model: Model) -> str:
    """Lines for the prompt. A small model gets those of the kind that it says the question needs, if any."""
    if model.profile.has("examples"):
        prompt = load_prompt(__package__, "which_analysis").fill(question=clipped(question, _JUDGED_CHARACTERS))
        kind = (await model.ask(prompt, role="judge", max_tokens=6)).text.strip().lower()
        shown = [each for each in catalog().values() if kind.startswith(each.kind)]
    else:
        # No model can know the engine's own functions.
        shown = [each for each in catalog().values() if macros_for(each.sql) and not model.profile.terse]
    return "".join(f"\nExample on another table: {each.question}\nIts query: {each.sql}" for each in shown)
