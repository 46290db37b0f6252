"""`planloop tokens`: who may use the HTTP API and the dashboard."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option, Typer

from planloop._cli.output import Json, print_json, print_table, print_text, say
from planloop._cli.session import with_client

app = Typer(help="Make, list and revoke the tokens of the HTTP API and the dashboard.", no_args_is_help=True)
Name = Annotated[str, Argument(help="Whose it is. Approvals are recorded under this name.")]


class Role(StrEnum):
    VIEWER = "viewer"
    SUBMITTER = "submitter"
    ADMIN = "admin"


@app.command()
def create(
    name: Name,
    role: Annotated[Role, Option(help="A viewer reads, a submitter also runs goals, an admin approves.")] = Role.VIEWER,
    json: Json = False,
) -> None:
    """Make a token, and print it."""
    secret = with_client(lambda client: client.tokens.create(name, role.value))
    print_json({"name": name, "role": role, "token": secret}) if json else print_text(secret)
    say("Only its hash is stored, so it cannot be shown again.")


@app.command("list")
def list_tokens(json: Json = False) -> None:
    """List the tokens' names and roles."""
    tokens = with_client(lambda client: client.tokens.all())
    rows = [(each.name, each.role, f"{each.created_at.astimezone():%Y-%m-%d}", each.created_by) for each in tokens]
    print_json(tokens) if json else print_table(("NAME", "ROLE", "MADE", "BY"), rows)


@app.command()
def revoke(name: Name, json: Json = False) -> None:
    """End a token at once. The owner's is replaced by a new one."""
    with_client(lambda client: client.tokens.revoke(name))
    list_tokens(json)
