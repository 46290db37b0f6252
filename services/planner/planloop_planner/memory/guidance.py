"""Chooses the house rules and the skill for a goal. The ledger keeps the choice, so later turns do not ask again."""

from dataclasses import replace

from planloop_contracts.guidance import Guidance
from planloop_contracts.references import text_of
from planloop_memory.rules.choosing import choose_rules
from planloop_memory.rules.gathering import gather_rules
from planloop_planner.job import PlanJob
from planloop_planner.memory.skills import choose_skill, skills_of, with_skill


async def with_guidance(job: PlanJob) -> tuple[PlanJob, list[str]]:
    """Returns the job with its choice, and warnings. With no rule and no skill to choose from, it asks nothing."""
    request, warnings = job.request, list[str]()
    own_words = request.restated or request.goal.strip()
    goal = job.with_request(goal=own_words).goal
    skills, chosen = await skills_of(job, warnings.append), request.guidance
    if chosen is None or chosen.goal != goal:
        rules = await gather_rules(request.guidance_files, job.stored_rules, goal, job.files, warnings.append)
        if not (rules or skills):
            return job, warnings
        asked = " ".join([goal, *map(text_of, request.inputs.values())])
        goals = [own_words, job.understood or ""]
        used = await choose_rules(asked, rules, job.model, job.settings, warnings.append, goals)
        chosen = Guidance(goal=goal, rules=used, skill=await choose_skill(asked, skills, job.model))
    # A known plan was written without them.
    job = replace(job.with_request(guidance=chosen), known=None if chosen.rules or chosen.skill else job.known)
    return with_skill(job, skills[chosen.skill]) if chosen.skill in skills else job, warnings
