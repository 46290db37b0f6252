"""`planloop prompts` and `planloop tools`: their versions."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from planloop._cli.audit import Detach, Sample, follow, report
from planloop._cli.output import Json, one_line, print_bytes, print_json, print_table, print_text
from planloop._cli.session import InProject, with_client
from planloop_runtime.settings import load_settings

if TYPE_CHECKING:
    from planloop._sdk.client import Client
    from planloop._sdk.versions import Versions
    from planloop_contracts.improvement import Audit

Number = Annotated[int | None, Argument(metavar="[VERSION]", min=0)]


def _commands(group: str, about: str, versions_of: Callable[["Client"], "Versions"]) -> Typer:
    app = Typer(help=about, no_args_is_help=True)

    @app.command("list")
    def list_versions(name: Annotated[str | None, Argument()] = None, json: Json = False) -> None:
        """List the versions, with their change notes."""
        versions = with_client(lambda client: versions_of(client).all(name))
        rows = [(v.name, str(v.version), "yes" * v.in_force, v.author or "", one_line(v.note, 70)) for v in versions]
        print_json(versions) if json else print_table(("NAME", "VERSION", "IN FORCE", "AUTHOR", "NOTE"), rows)

    @app.command()
    def show(name: str, version: Number = None, json: Json = False) -> None:
        """Print a version, by default the one in force, as `propose` reads it."""
        found = with_client(lambda client: versions_of(client).get(name, version))
        print_json(found) if json else print_bytes(found.content.encode(), as_line=True)

    @app.command()
    def propose(
        name: str,
        file: Annotated[Path, Argument(exists=True, dir_okay=False)],
        note: Annotated[str, Option(help="What it changes, and why.")],
        json: Json = False,
    ) -> None:
        """Store a new version. Nothing uses it until it is promoted."""
        from planloop_workspace.text import decode

        content = decode(file.read_bytes(), str(file), load_settings().legacy_encoding)
        new = with_client(lambda client: versions_of(client).propose(name, content, note))
        hint = f"Stored version {new.version}. Try it with: planloop {group} promote {name} {new.version}"
        print_json(new) if json else print_text(hint)

    @app.command()
    def promote(
        name: str,
        version: Number = None,
        project: InProject = None,
        sample: Sample = None,
        detach: Detach = False,
        json: Json = False,
    ) -> None:
        """Replay tasks with a version, by default the newest, and put it in force if none does worse."""

        async def run(client: "Client") -> "Audit":
            audit = await versions_of(client).promote(name, version, project=project, sample=sample)
            return await follow(client, audit, detach)

        report(audit := with_client(run), json)
        raise Exit(0 if audit.promoted or detach else 1)

    @app.command()
    def rollback(name: str, version: Number = None, json: Json = False) -> None:
        """Go back to the version that was in force before, or to an earlier one."""
        now = with_client(lambda client: versions_of(client).roll_back(name, version))
        print_json(now) if json else print_text(f"Version {now.version} of {name} is in force.")

    return app


prompts = _commands("prompts", "Change prompts, try them on replayed tasks, and roll back.", lambda c: c.prompts)
tools = _commands("tools", "Change what the planner reads about a tool, and roll back.", lambda c: c.tools)
