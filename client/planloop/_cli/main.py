"""The `planloop` command."""

import gc
import os
import sys
from collections.abc import Callable
from io import TextIOWrapper

import typer
from pydantic import ValidationError

from planloop._cli import (
    agents,
    audit,
    cluster,
    conversations,
    doctor,
    environment,
    memory,
    models,
    operate,
    plans,
    read,
    run,
    secrets,
    steer,
    tokens,
    trust,
    upkeep,
    versions,
)
from planloop._cli.output import print_json, say
from planloop._cli.shell.command import shell
from planloop_contracts.base import PlanloopError, describe_invalid

_BAD_INPUT, _INTERRUPTED = 2, 130
_NOT_THE_INPUTS_FAULT = {
    "bad_home",
    "disk_full",
    "download_failed",
    "download_refused",
    "incompatible_version",
    "install_failed",
    "login_refused",
    "untrusted_server",
    "model_busy",
    "remove_failed",
    "too_little_memory",
    "internal",
    "no_local_stack",
    "service_failed",
    "stack_failed",
    "unavailable",
}
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Run": [run.run, shell, run.wait, run.rerun, run.fork, environment.setup],
    "Read": [read.list_tasks, read.show, read.events, read.calls, read.result, read.diff, read.versions, read.export],
    "Answer": [steer.approve, steer.reject, steer.answer, steer.edit, steer.settle],
    "Steer": [steer.pause, steer.resume, steer.cancel, steer.autonomy, steer.pull, steer.undo, steer.delete],
    "Improve": [memory.rate, audit.metrics],
    "Operate": [operate.up, operate.down, operate.status, operate.serve, operate.logs, doctor.doctor],
    "Keep": [upkeep.backup, upkeep.restore, upkeep.migrate],
    "Several machines": [cluster.join, cluster.connect, cluster.leave],
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Give planloop a goal. It writes a plan, shows it, and runs it on your own machines once you approve.",
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for panel, commands in _PANELS.items():
        for command in commands:
            app.command(command.__name__.removesuffix("_tasks"), rich_help_panel=panel)(command)
    app.add_typer(models.app, name="models", rich_help_panel="Operate")
    app.add_typer(cluster.app, name="cluster", rich_help_panel="Several machines")
    improving = {"memory": memory.app, "audit": audit.app, "prompts": versions.prompts, "tools": versions.tools}
    for name, group in improving.items():
        app.add_typer(group, name=name, rich_help_panel="Improve")
    app.add_typer(conversations.app, name="conversations", rich_help_panel="Read")
    app.add_typer(conversations.projects_app, name="projects", rich_help_panel="Read")
    app.add_typer(agents.app, name="agents", rich_help_panel="Policy")
    app.add_typer(plans.app, name="plans", rich_help_panel="Policy")
    app.add_typer(secrets.app, name="secrets", rich_help_panel="Policy")
    app.add_typer(trust.app, name="trust", rich_help_panel="Policy")
    app.add_typer(tokens.app, name="tokens", rich_help_panel="Policy")
    return app


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] or ["shell"]
    if arguments[:1] == ["--json"]:
        arguments.append(arguments.pop(0))
    try:
        status = build_app()(arguments, prog_name="planloop", standalone_mode=False)
    except PlanloopError as error:
        status = _fail(error, 1 if error.code in _NOT_THE_INPUTS_FAULT else _BAD_INPUT)
    except ValidationError as error:
        status = _fail(PlanloopError("bad_input", describe_invalid(error)), _BAD_INPUT)
    except typer.TyperException as error:
        usage = error.format_message()
        status = _fail(PlanloopError("bad_input", f"{usage} (see --help)"), _BAD_INPUT) if usage else _BAD_INPUT
    except (KeyboardInterrupt, typer.Abort):
        status = _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()  # Spares the collections that Python runs on its way out.
    sys.exit(status or 0)


def _fail(error: PlanloopError, status: int) -> int:
    say(f"Error: {error.message}", "red")
    if "--json" in sys.argv:
        print_json({"error": error.problem})
    return status
