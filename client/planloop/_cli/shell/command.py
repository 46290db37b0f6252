"""The command that opens the shell."""

from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from planloop._cli.output import Json
from planloop._cli.session import AutonomyLevel
from planloop_contracts.base import PlanloopError


def shell(
    context: Context,
    workspace: Annotated[Path | None, Option("--workspace", "-w", help="The folder that goals work on.")] = None,
    conversation: Annotated[str | None, Option(metavar="ID", help="An earlier conversation to go on with.")] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="The agent that takes the goals.")] = None,
    autonomy: AutonomyLevel = None,
    json: Json = False,
) -> None:
    """Open a conversation, as `planloop` alone does."""
    from planloop._cli.shell.lines import Terms
    from planloop._cli.shell.loop import converse

    if json:
        raise PlanloopError("bad_input", "the shell is for people: give --json to the command that you need")
    terms = Terms(agent=agent, autonomy=autonomy)
    terms.set("conversation", conversation or "")
    terms.set("workspace", str(workspace or ""))
    raise Exit(converse(context.find_root().command, terms))
