"""Has the model read the beginning of the planner's prompts before a goal comes."""

from collections.abc import Iterable
from typing import cast

from planloop_contracts.disabled import refusal_of
from planloop_contracts.fleet import Heartbeat, WarmUp
from planloop_contracts.jobs import PlanRequest
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.look.entries import kind_of
from planloop_planner.look.listing import held_by
from planloop_planner.turns.checks.closed import question_on
from planloop_planner.turns.prompt import turn_prompt
from planloop_planner.turns.tools import offer
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_runtime.settings import Settings
from planloop_runtime.worker.files import LocalBlobs, StepFiles


async def warm(request: WarmUp, model: Model, members: Iterable[Heartbeat], settings: Settings) -> None:
    if request.suffixes is not None:
        tools = [
            tool
            for member in members
            for tool in member.tools
            if not (refusal_of(tool.name, settings.disabled) or refusal_of(member.backend, settings.disabled))
        ]
        no_files = StepFiles({}, cast("LocalBlobs", None))
        job = PlanJob(PlanRequest(goal="", project="", reason="new", tools=tools), no_files, model, settings)
        names = [f"file{suffix}" for suffix in request.suffixes]
        look = Look("", held_by({name: kind_of(name, None) for name in names}, {}))
        prompt = turn_prompt(job, look, offer(job, look, model.profile), model.profile, ())
        await model.ask(prompt, role="plan", thinking_tokens=model.profile.thinking_tokens)
        if request.suffixes and model.profile.has("parts"):
            await model.ask(question_on("", "parts"), role="plan")
    if model.profile.has("closing"):
        await model.ask(load_prompt("planloop_planner", "answer").fill(situation=""), role="plan")
    if request.suffixes is not None:
        await model.ask(load_prompt("planloop_planner.memory", "follow_up").fill(earlier="", goal=""), role="plan")
