"""The commands that put several machines together."""

import asyncio
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from pydantic import TypeAdapter
from typer import Argument, Option, Typer

from planloop._cli import operate
from planloop._cli.output import Json, print_json, print_table, print_text, say
from planloop._stack import control
from planloop._stack.layout import Layout
from planloop_contracts.base import Id, PlanloopError
from planloop_runtime.settings import load_settings, remember

app = Typer(help="Let other machines in, list them, and shut them out.", no_args_is_help=True)
Token = Annotated[str, Argument(help="From the first machine; or a NATS address; or - to read it from the input.")]


class TokenRole(StrEnum):
    EXECUTOR = "executor"
    OPERATOR = "operator"


class LoginRole(StrEnum):
    PUBLISHER = "publisher"
    OPERATOR = "operator"
    EXECUTOR = "executor"
    PLANNER = "planner"
    REFLECTION = "reflection"
    LEDGER = "ledger"


def join(
    token: Token,
    node: Annotated[str | None, Option(help="This machine's name in the cluster. Default: its host name.")] = None,
    detach: operate.Detach = False,
    json: Json = False,
) -> None:
    """Add this machine to a cluster, and run executors for the hardware that it has."""
    from planloop._cluster.joining import enter

    settings = load_settings()
    if not settings.join_url:
        _require_no_own_stack()
    named = {"node": TypeAdapter(Id).validate_python(node)} if node else {}
    url = asyncio.run(enter(_given(token), "executor", settings.model_copy(update=named)))
    control.stop_stack(settings)
    remember(settings.home, join_url=url, node=named.get("node", settings.node))
    operate.up(detach=detach, json=json)


def connect(token: Token, json: Json = False) -> None:
    """Point this machine's commands and SDK at a cluster."""
    from planloop._cluster.joining import enter

    settings = load_settings()
    if not settings.join_url:
        _require_no_own_stack()
    url = asyncio.run(enter(_given(token), "operator", settings))
    remember(settings.home, nats_url=url)
    told = f"Commands now go to {control.hide_password(url).partition('?')[0]}. `planloop leave` ends that."
    print_json({"nats_url": url}) if json else print_text(told)


def leave(json: Json = False) -> None:
    """Undo `join` and `connect`. This machine's executors finish their work first."""
    settings = load_settings()
    if settings.join_url:
        control.stop_stack(settings)
    remember(settings.home, join_url=None, nats_url=None)
    if load_settings().nats_url:
        raise PlanloopError("bad_settings", "nats_url is set in config.yaml or the environment; take it out there")
    print_json({"left": True}) if json else print_text("This home now uses a local stack of its own.")


@app.command("token")
def new_token(
    role: Annotated[TokenRole, Option(help="`executor` for `join`, `operator` for `connect`.")] = TokenRole.EXECUTOR,
    hours: Annotated[float, Option(min=0, max=24 * 366, help="How long machines can use it to get in.")] = 24,
    json: Json = False,
) -> None:
    """Print a token that lets machines in."""
    from planloop._cluster.admitting import make_token

    token = make_token(load_settings(), role.value, hours)
    print_json({"token": token.encode(), "role": role, "expires": token.expires}) if json else print_text(
        token.encode()
    )


@app.command()
def login(
    name: Annotated[str, Argument(help="Whose it is.")],
    role: Annotated[LoginRole, Option(help="What it may do.")] = LoginRole.PUBLISHER,
    node: Annotated[str | None, Option(help="The one node that an executor may speak for. Default: any.")] = None,
    any_autonomy: Annotated[
        bool, Option("--any-autonomy", help="Let a publisher's goals ask for more than autonomy 2.")
    ] = False,
    json: Json = False,
) -> None:
    """Print a lasting NATS address for a program that publishes goals, or for a service elsewhere."""
    from planloop._cluster.admitting import add_login
    from planloop._cluster.logins import Login

    settings = load_settings()
    checked = TypeAdapter(Id).validate_python
    issued = Login(role=role.value, node=node and checked(node), any_autonomy=any_autonomy)
    url = add_login(settings, checked(name), issued)
    authority = Layout(settings.home).authority if settings.listen else None
    print_json({"name": name, "role": role, "nats_url": url, "ca": authority}) if json else print_text(url)
    if authority:
        say(f"On another machine it needs a copy of {authority}.")


@app.command("list")
def list_members(json: Json = False) -> None:
    """List the nodes that answer and, on the first machine, the logins and tokens."""
    from planloop._cluster.logins import read_logins
    from planloop._stack.probes import heartbeats

    settings = load_settings()
    info = control.stack_info(settings)
    beats = sorted(heartbeats(info.nats_url), key=lambda beat: beat.node) if info else []
    logins = {name: each for name, each in read_logins(Layout(settings.home)).items() if not each.has_expired}
    if json:
        shown = {"node", "service", "version", "standby", "draining", "folders"}
        let_in = [{"name": name, "role": each.role, "expires": each.expires} for name, each in logins.items()]
        print_json({"processes": [beat.model_dump(include=shown) for beat in beats], "logins": let_in})
        return
    rows = [(b.node, b.service, b.version, b.condition, " ".join(f"@{name}" for name in b.folders)) for b in beats]
    print_table(("NODE", "SERVICE", "VERSION", "STATE", "FOLDERS"), rows)
    if logins:
        print_text("")
        ends = {name: each.expires and f"{each.expires.astimezone():%Y-%m-%d %H:%M}" for name, each in logins.items()}
        print_table(("LOGIN", "ROLE", "EXPIRES"), [(name, logins[name].role, end or "") for name, end in ends.items()])


@app.command()
def revoke(name: Annotated[str, Argument(help="A login or token from `cluster list`.")], json: Json = False) -> None:
    """End a login or a token. Whoever is using it is cut off."""
    from planloop._cluster.logins import changing_logins

    (layout := Layout(load_settings().home)).create()
    with changing_logins(layout) as logins:
        if logins.pop(name, None) is None:
            raise PlanloopError("not_found", f"there is no login {name} in this home; see `planloop cluster list`")
    print_json({"revoked": name}) if json else print_text(f"Revoked {name}.")


@app.command()
def credentials(
    folder: Annotated[Path, Argument(help="Where to write them.")],
    host: Annotated[list[str] | None, Option(help="A further name or address that NATS is reached at.")] = None,
    json: Json = False,
) -> None:
    """Make passwords, certificates and NATS users for Kubernetes, Compose, or a NATS server of your own."""
    from planloop._cluster.credentials import write_credentials

    write_credentials(folder, host or ())
    files = sorted(path.name for path in folder.iterdir())
    print_json({"folder": folder, "files": files}) if json else print_text(f"{folder}: {', '.join(files)}")


def _given(token: str) -> str:
    return sys.stdin.read() if token == "-" else token


def _require_no_own_stack() -> None:
    if (state := control.supervisor_state(load_settings())) and state.postgres_dsn:
        remedy = "Run `planloop down` first, or set PLANLOOP_HOME to another folder"
        raise PlanloopError("bad_input", f"this home's own stack is running. {remedy}")
