"""A question, answered by a reasoning method."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field, PositiveInt

from planloop_contracts.base import PlanloopError
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_executor.tools.reasoning.asking import asker
from planloop_executor.tools.reasoning.solver import Method, Solver
from planloop_executor.tools.reasoning.template_files import load_templates
from planloop_reasoning.arithmetic import evaluate, number_text
from planloop_reasoning.search import Order
from planloop_reasoning.templates import Template, choose_template
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_REASON = Guide(
    title="Reason about this: {question}",
    listing="on_request",
    advanced=("search", "budget", "critique", "template", "lesson"),
)
_COMPUTE = Guide(
    title="Work out: {question}",
    summary="Solves a word problem, calculation or puzzle. Give it word for word",
    listing="standing",
    request="question",
)


@tool(effects="none", uses_model=True, guide=_REASON)
async def reason(
    step: StepContext,
    question: str,
    method: Method = "auto",
    context: str = "",
    samples: Annotated[int, Field(ge=1, le=64)] = 1,
    search: Order = "best",
    budget: PositiveInt | None = None,
    critique: bool = False,
    template: str | None = None,
    lesson: str = "",
) -> str:
    """Works out the answer to a problem or puzzle step by step, with checks."""
    if not question.strip():
        raise PlanloopError("bad_arguments", "question: it is empty")
    if method == "auto" and (value := evaluate(question.strip().rstrip(" =?."))) is not None:
        return number_text(value)
    solver = replace(solver_for(step, question, context, template), budget=budget, order=search)
    if lesson:
        solver.template += Template(advice=f"Learnt from an earlier attempt: {lesson}")
    conclusion = await solver.solve(method, samples, critique)
    for warning in conclusion.warnings:
        step.warn(warning)
    if conclusion.attempts > 1:
        step.evidence.append(Evidence(agreed=conclusion.votes, candidates=conclusion.attempts))
    return conclusion.answer


@tool(effects="none", uses_model=True, guide=_COMPUTE)
async def compute(step: StepContext, question: str) -> str:
    """Solves a word problem, a calculation or a puzzle, with exact numbers. It sees only `question`, and no files."""
    return str(await reason.function(step, question))


def solver_for(step: StepContext, question: str, context: str, template: str | None = None) -> Solver:
    chosen = choose_template(load_templates(step.settings.home), question, template)
    return Solver(asker(step), step.model, f"{context}\n\n{question}".strip(), step.log, chosen)
