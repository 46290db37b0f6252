"""`planloop trust`: the kinds of step that the validator has learned to approve."""

from typing import Annotated

from typer import Argument, Option, Typer

from planloop._cli.output import Json, print_json, print_table
from planloop._cli.session import with_client

app = Typer(help="See and revoke the kinds of step that are approved without asking.", no_args_is_help=True)


@app.command("list")
def list_trust(json: Json = False) -> None:
    """List each project's kinds of step, with their clean approvals in a row."""
    trust = with_client(lambda client: client.trust())
    rows = [(each.kind, str(each.approvals), "yes" if each.trusted else "no", each.project) for each in trust]
    print_json(trust) if json else print_table(("KIND", "APPROVALS", "TRUSTED", "PROJECT"), rows)


@app.command()
def revoke(
    kind: Annotated[str | None, Argument(help="A kind from `trust list`. Default: all.")] = None,
    project: Annotated[str | None, Option(help="Default: every project.")] = None,
    json: Json = False,
) -> None:
    """Make steps of a kind ask again, and start their count afresh."""
    with_client(lambda client: client.revoke_trust(kind, project))
    list_trust(json)
