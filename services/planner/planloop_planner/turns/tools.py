"""Which tools a turn shows. The workspace and the task's rights decide which exist, and the profile how many fit."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from planloop_contracts.guidance import SKILL_TOOLS
from planloop_contracts.tools import Listing, Need, ToolSpec
from planloop_contracts.words import plain_words
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_runtime.inference.profiles import Profile

KINDS: tuple[Need, ...] = ("tables", "texts", "code", "templates", "remarks")
"""Of file, in the order in which a prompt takes them up."""
_STEM_LENGTH = 5


@dataclass(frozen=True)
class Offer:
    standing: list[ToolSpec]
    """The same for every goal on such a workspace, so they belong to the prompt's cached prefix."""
    ranked: list[ToolSpec]
    on_request: list[str]
    has_more: bool
    layers: dict[str, int]
    """For each standing tool, the place in `KINDS` of the kind that brings it. It is 0 for the workspace's first."""

    @property
    def tools(self) -> list[ToolSpec]:
        return [*self.standing, *self.ranked]


def offer(job: PlanJob, look: Look, profile: Profile, requested: str = "", advised: Collection[object] = ()) -> Offer:
    """`requested` is what the model wrote in asking for more tools, and `advised` are those that a check has named."""
    applying = [
        _shown(tool, job, profile)
        for tool in sorted(job.tools.values(), key=lambda tool: tool.name)
        if tool.guide.listing != "never" and (not tool.guide.needs or look.holds.intersection(tool.guide.needs))
    ]
    on_request = [t.name for t in applying if t.guide.listing == "on_request" and not _layer(t.guide.needs, look)]
    applying = [listed_as(t, "standing") if look.holds.intersection(t.guide.called_for_by) else t for t in applying]
    standing = [tool for tool in applying if tool.guide.listing == "standing"]
    others = [tool for tool in applying if tool not in standing]
    used = {step.tool for step in (*job.finished, *(failure.step for failure in job.request.failures))}
    candidates = [tool for tool in others if tool.guide.listing == "ranked" or not profile.terse]
    chosen = [
        *_best(candidates, job.goal, profile.ranked_tools),
        *(_best(others, requested, profile.ranked_tools) if requested else ()),
        *(tool for tool in others if tool.name in (*used, *advised, *SKILL_TOOLS)),
    ]
    ranked = [tool for tool in others if tool in chosen]
    layers = {tool.name: _layer(tool.guide.called_for_by or tool.guide.needs, look) for tool in standing}
    return Offer(standing, ranked, on_request if profile.terse else [], len(ranked) < len(others), layers)


def _layer(needs: tuple[Need, ...], look: Look) -> int:
    held = [kind for kind in KINDS if kind in look.holds]
    first = next((kind for kind in held if kind in needs), None)
    return KINDS.index(first) if first and first != held[0] else 0


def _shown(tool: ToolSpec, job: PlanJob, profile: Profile) -> ToolSpec:
    if not profile.terse:
        return tool
    # A person's plan may use any argument.
    hidden = () if job.request.plan and not job.request.planned_by else tool.guide.advanced
    arguments = {name: schema for name, schema in tool.arguments.items() if name not in hidden}
    changes = {"parameters": tool.parameters | {"properties": arguments}}
    return tool.model_copy(update=changes | {"description": tool.guide.summary or tool.description})


def _best(tools: list[ToolSpec], text: str, most: int) -> list[ToolSpec]:
    """All of a few. Of many, those that the text names, and then those that share the rarest words with it."""
    if len(tools) <= most:
        return tools
    wanted = _terms(text)
    terms = {tool.name: _terms(f"{tool.name} {tool.description} {' '.join(tool.arguments)}") for tool in tools}
    counts = Counter(term for held in terms.values() for term in held)

    def fit(tool: ToolSpec) -> tuple[bool, float]:
        shared = [*(terms[tool.name] & wanted), *(_terms(tool.name) & wanted)]
        return tool.name in text, sum(math.log(len(tools) / counts[term]) for term in shared)

    return [tool for tool in sorted(tools, key=fit, reverse=True)[:most] if any(fit(tool))]


def _terms(text: str) -> set[str]:
    return {word[:_STEM_LENGTH] for word in plain_words(text)}


def listed_as(tool: ToolSpec, listing: Listing) -> ToolSpec:
    return tool.model_copy(update={"guide": tool.guide.model_copy(update={"listing": listing})})
