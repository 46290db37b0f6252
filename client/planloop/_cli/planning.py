"""The `planloop plans` commands that plan without running."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from planloop._cli.output import Json, print_json, print_table, print_text
from planloop._cli.run import plan_or_name, run
from planloop._cli.session import Constraints, EnginePin, Inputs, mapping_in, with_client
from planloop.display import duration
from planloop_contracts.base import PlanloopError

if TYPE_CHECKING:
    from planloop._sdk.client import Client
    from planloop_contracts.estimates import Assessment, Estimate

GoalText = Annotated[str, Argument(help="What you want done.")]
Subject = Annotated[str, Argument(metavar="TASK|FILE|NAME", help="A task's id, a plan's file, or a saved plan's name.")]
Workspace = Annotated[Path | None, Option("--workspace", "-w", help="Default: the files here that are named.")]


def create(
    goal: GoalText,
    workspace: Workspace = None,
    constraints: Constraints = None,
    strategy: Annotated[str | None, Option(help="As for `run`.")] = None,
    alternatives: Annotated[int | None, Option(metavar="2|3", help="Compare this many plans.")] = None,
    json: Json = False,
) -> None:
    """Plan a goal and run nothing. Short for `run --draft`, which takes every other term."""
    run(goal, workspace, constraints=constraints, strategy=strategy, alternatives=alternatives, draft=True, json=json)


def decompose(goal: GoalText, workspace: Workspace = None, constraints: Constraints = None, json: Json = False) -> None:
    """Split a goal into independent parts, and run nothing."""
    create(goal, workspace, constraints, "hierarchical", json=json)


def estimate(subject: Subject, workspace: Workspace = None, inputs: Inputs = None, json: Json = False) -> None:
    """Estimate a plan's time, tokens and cost from earlier steps."""
    from planloop._sdk.planning import estimate_in

    found = estimate_in(_assess(subject, workspace, inputs=mapping_in(inputs, "--input")))
    if json:
        print_json(found)
        return
    rows = [
        (s.id, s.tool or "child task", duration(s.seconds), f"{s.tokens:,.0f}", f"{s.money:.4g}", str(s.runs or "none"))
        for s in found.steps
    ]
    print_table(("STEP", "TOOL", "TIME", "TOKENS", "COST", "EARLIER RUNS"), rows)
    print_text(_summary(found))


def validate(
    subject: Subject,
    workspace: Workspace = None,
    inputs: Inputs = None,
    engine: EnginePin = None,
    read_only: Annotated[list[str] | None, Option(metavar="GLOB", help="Files that no step may change.")] = None,
    deadline: Annotated[float | None, Option(help="Seconds.")] = None,
    budget: Annotated[list[str] | None, Option(metavar="KIND=N", help="As for `run`.")] = None,
    json: Json = False,
) -> None:
    """Check a plan against the tools, files and models that there are, a budget and a deadline. Exits 1 if it fails."""
    terms: dict[str, Any] = {"inputs": mapping_in(inputs, "--input"), "budget": mapping_in(budget, "--budget")}
    found = _assess(subject, workspace, engine=engine, read_only=read_only, deadline=deadline, **terms)
    lines = ["The plan can run." if found.feasible else "The plan cannot run:"]
    lines += [f"  ! {problem.message}" for problem in found.problems]
    lines += [f"Warning: {warning}" for warning in found.warnings]
    lines += [_summary(found.estimate)] if found.estimate else []
    print_json(found) if json else print_text("\n".join(lines))
    if not found.feasible:
        raise Exit(1)


def _assess(subject: str, workspace: Path | None, **terms: Any) -> "Assessment":
    from planloop._sdk import folders, planning
    from planloop_contracts.goal import parse_goal

    plan = plan_or_name(subject)

    async def ask(client: "Client") -> "Assessment":
        if isinstance(plan, str) and all(saved.name != plan for saved in await client.plans.all()):
            task = await client.get(plan)
            if workspace or any(term not in (None, {}) for term in terms.values()):
                raise PlanloopError("bad_input", "a task has its own files and terms; these flags are for a plan")
            return await client.planning.validate(task)
        folder = folders.folder_at(workspace or ".", client._link.settings, named_only=workspace is None)
        return await planning.assess(client._link, parse_goal({"goal": "Run the plan", "plan": plan, **terms}), folder)

    return with_client(ask)


def _summary(found: "Estimate") -> str:
    total = f"{'At least' if found.partial else 'About'} {duration(found.seconds)} of work and {found.tokens:,} tokens"
    cost = f", costing {found.money:.4g}" if found.money else ""
    guessed = sum(not step.runs for step in found.steps)
    guesses = f" Steps with no history, which are guessed: {guessed} of {len(found.steps)}." if guessed else ""
    return f"{total}{cost}. Earlier steps that this rests on: {found.runs}.{guesses}"
