"""What the commands that talk to the ledger share: their connection, and their common arguments."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from planloop._cli.output import say
from planloop_contracts.base import PlanloopError
from planloop_runtime.documents import parse_document, read_document

if TYPE_CHECKING:
    from planloop._sdk.client import Client

Result = TypeVar("Result")
TaskId = Annotated[str, typer.Argument(metavar="ID", help="A task's id.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Give every approval that the task asks for.")]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Return once the task is accepted.")]
AutonomyLevel = Annotated[
    int | None,
    typer.Option(
        "--autonomy",
        metavar="0-4",
        help="0 read only, 1 approve each step, 2 approve the plan, 3 approve only what is critical, 4 unattended.",
    ),
]
EnginePin = Annotated[str | None, typer.Option("--engine", help="Pin the models: BACKEND, BACKEND/MODEL or @NODE.")]
Includes = Annotated[
    list[str] | None, typer.Option("--include", metavar="GLOB", help="Also take these hidden or ignored files.")
]
Constraints = Annotated[
    list[str] | None,
    typer.Option("--constraint", "--constraints", metavar="TEXT", help="A condition that the plan must meet."),
]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", "--inputs", metavar="NAME=VALUE", help="A plan's input; or all, as JSON or a file."),
]


def with_client(work: Callable[["Client"], Awaitable[Result]]) -> Result:
    import asyncio

    from planloop._sdk.client import connect

    async def connected() -> Result:
        async with connect(say=say) as client:
            return await work(client)

    return asyncio.run(connected())


def project_named(name: str | None) -> str | None:
    """A folder stands for the project that `run` gives it, unless a project has that very name."""
    if not name or not (folder := Path(name).expanduser()).is_dir():
        return name
    return name if with_client(lambda client: client.tasks(project=name, limit=1)) else str(folder.resolve())


InProject = Annotated[
    str | None, typer.Option(help="A name, or a folder such as `.`. Default: all.", callback=project_named)
]


def document_in(value: str, flag: str) -> Any:
    """A flag's JSON or YAML, given in place or as a file's name."""
    return (
        parse_document(value, flag) if value.lstrip().startswith("{") or ": " in value else read_document(Path(value))
    )


def mapping_in(values: list[str] | None, flag: str) -> dict[str, Any]:
    """Repeated NAME=VALUE pairs, whose values are text, or whole mappings."""
    merged: dict[str, Any] = {}
    for value in values or ():
        name, is_pair, text = value.partition("=")
        if is_pair and not value.lstrip().startswith("{"):
            merged[name] = text
        elif isinstance(document := document_in(value, flag), dict):
            merged |= document
        else:
            raise PlanloopError("bad_input", f"{flag} takes NAME=VALUE, or a mapping")
    return merged
