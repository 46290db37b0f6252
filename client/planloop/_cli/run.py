"""The commands that make a task, and follow it."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer
from typer import Option

from planloop._cli.output import Json
from planloop._cli.session import (
    AutonomyLevel,
    Constraints,
    Detach,
    EnginePin,
    Includes,
    Inputs,
    TaskId,
    Yes,
    document_in,
    mapping_in,
    with_client,
)
from planloop_contracts.base import ID_PATTERN, PlanloopError
from planloop_contracts.plan import Plan, parse_plan
from planloop_contracts.strategies import Chooser, Strategy
from planloop_runtime.documents import read_document, read_text
from planloop_runtime.settings import load_settings

if TYPE_CHECKING:
    from planloop._sdk.client import Client

_TERMS, _BUDGET, _PLANNING = "More options", "Budget", "Planning"


def run(
    goal: Annotated[str | None, typer.Argument(help="What you want done. With --plan it may be left out.")] = None,
    workspace: Annotated[
        Path | None, Option("--workspace", "-w", help="The folder to work on. Default: the files here that are named.")
    ] = None,
    plan: Annotated[str | None, Option(metavar="FILE|NAME", help="A plan's file, or a saved plan's name.")] = None,
    autonomy: AutonomyLevel = None,
    yes: Yes = False,
    detach: Detach = False,
    include: Includes = None,
    inputs: Inputs = None,
    constraints: Constraints = None,
    as_of: Annotated[str | None, Option(metavar="DATE", help="What {{run:date}} and the like stand for.")] = None,
    files: Annotated[
        list[str] | None, Option("--file", "--files", metavar="[NAME=]PATH", help="Add a text file from elsewhere.")
    ] = None,
    task_id: Annotated[str | None, Option("--id", help="The task's id.", rich_help_panel=_TERMS)] = None,
    project: Annotated[str | None, Option(help="Default: the workspace folder.", rich_help_panel=_TERMS)] = None,
    conversation: Annotated[
        str | None, Option(metavar="NAME", help="The goal sees the earlier ones of this name.", rich_help_panel=_TERMS)
    ] = None,
    agent: Annotated[
        str | None, Option(help="The agent to do it, such as coordinator.", rich_help_panel=_TERMS)
    ] = None,
    team: Annotated[str | None, Option(help="The team to do it.", rich_help_panel=_TERMS)] = None,
    priority: Annotated[int | None, Option(help="Higher goes first.", rich_help_panel=_TERMS)] = None,
    output_schema: Annotated[
        str | None, Option(metavar="JSON|FILE", help="A JSON Schema for the output.", rich_help_panel=_TERMS)
    ] = None,
    check: Annotated[
        list[str] | None,
        Option(metavar="KIND=VALUE", help="contains=, file=, command=, or a check as JSON.", rich_help_panel=_TERMS),
    ] = None,
    read_only: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Files that no step may change.", rich_help_panel=_TERMS)
    ] = None,
    strategy: Annotated[
        str | None, Option(help=f"{', '.join(get_args(Strategy))}. Default: auto.", rich_help_panel=_PLANNING)
    ] = None,
    alternatives: Annotated[
        int | None, Option(metavar="2|3", help="Compare this many plans.", rich_help_panel=_PLANNING)
    ] = None,
    choose: Annotated[
        str | None, Option(help=f"Among alternatives: {', '.join(get_args(Chooser))}.", rich_help_panel=_PLANNING)
    ] = None,
    draft: Annotated[
        bool, Option("--draft", help="Only plan; `planloop resume` then runs it.", rich_help_panel=_PLANNING)
    ] = False,
    engine: EnginePin = None,
    reply_to: Annotated[str | None, Option(help="A subject for its facts.", rich_help_panel=_TERMS)] = None,
    deadline: Annotated[float | None, Option(help="Seconds from now.", rich_help_panel=_BUDGET)] = None,
    budget: Annotated[
        list[str] | None,
        Option(metavar="KIND=N", help="seconds=, steps=, tokens=, money= or replans=.", rich_help_panel=_BUDGET),
    ] = None,
    json: Json = False,
) -> None:
    """Plan a goal, run it once you approve, and print the answer."""
    from planloop._cli import follow
    from planloop._sdk import folders, submission
    from planloop_contracts.goal import parse_goal

    if goal is None and plan is None:
        raise PlanloopError("bad_input", 'give a goal, as in: planloop run "Summarise notes.md"')
    settings = load_settings()
    folder = folders.folder_at(workspace or ".", settings, named_only=workspace is None, include=include or ())
    request = parse_goal(
        {
            "goal": f"Run the plan {plan}" if goal is None else goal,
            "id": task_id,
            "autonomy": autonomy,
            "priority": priority,
            "plan": plan and plan_or_name(plan),
            "inputs": mapping_in(inputs, "--input"),
            "as_of": as_of,
            "files": dict(map(_file_in, files or ())),
            "output_schema": output_schema and document_in(output_schema, "--output-schema"),
            "reply_to": reply_to,
            "check": mapping_in(check, "--check") if check else None,
            "read_only": read_only,
            "deadline": deadline,
            "budget": mapping_in(budget, "--budget"),
            "engine": engine,
            "constraints": constraints,
            "strategy": strategy,
            "alternatives": alternatives,
            "choose": choose,
            "draft": draft,
            "conversation": conversation,
            "agent": agent,
            "team": team,
            "project": project or folder.path,
        }
    )
    settings.enforce("max_goal_bytes", len(request.goal.encode(errors="replace")), "the goal")

    async def submit(client: "Client") -> None:
        complete = request
        if goal is None and isinstance(request.plan, str):
            complete = request.model_copy(update={"goal": (await client.plans.get(request.plan)).goal})
        await follow.start(client, lambda: submission.submit(client._link, complete, folder, yes=yes), detach, json)

    with_client(submit)


def plan_or_name(value: str) -> Plan | str:
    """The plan in that file, unless the value can only be a name or an id."""
    path = Path(value)
    return parse_plan(read_document(path)) if path.is_file() or not re.fullmatch(ID_PATTERN, value) else value


def _file_in(value: str) -> tuple[str, str]:
    name, is_pair, source = value.partition("=")
    return (name, read_text(Path(source))) if is_pair else (Path(value).name, read_text(Path(value)))


def wait(
    task_id: TaskId,
    timeout: Annotated[float | None, Option(min=0, help="Give up after these seconds, with exit status 4.")] = None,
    json: Json = False,
) -> None:
    """Follow a task to its end, and write its changes back."""
    from planloop._cli import follow

    with_client(lambda client: follow.follow(client, task_id, json, timeout))


def rerun(
    task_id: TaskId,
    replan: Annotated[bool, Option("--replan", help="Have the planner write a new plan.")] = False,
    failed: Annotated[bool, Option("--failed", help="Of a for_each, run only the items that failed.")] = False,
    yes: Yes = False,
    detach: Detach = False,
    json: Json = False,
) -> None:
    """Run a task's goal again, on today's files."""
    from planloop._cli import follow

    terms: dict[str, Any] = {"replan": replan, "failed": failed, "yes": yes}
    with_client(lambda client: follow.start(client, lambda: client.rerun(task_id, **terms), detach, json))


def fork(
    task_id: TaskId,
    at: Annotated[int | None, Option(metavar="SEQ", help="The event to go on from. Default: the last.")] = None,
    plan: Annotated[Path | None, Option(help="A plan to go on with.")] = None,
    inputs: Inputs = None,
    engine: EnginePin = None,
    autonomy: AutonomyLevel = None,
    yes: Yes = False,
    detach: Detach = False,
    json: Json = False,
) -> None:
    """Branch a task, with another plan, input or model."""
    from planloop._cli import follow

    changes: dict[str, Any] = {"inputs": mapping_in(inputs, "--input"), "engine": engine, "autonomy": autonomy}
    changes["plan"] = plan and parse_plan(read_document(plan))
    with_client(lambda client: follow.start(client, lambda: client.fork(task_id, at, **changes, yes=yes), detach, json))
