"""The `planloop` command."""

import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper

import typer
from pydantic import ValidationError

from planloop._cli.output import print_json, say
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
_PANELS = {
    "Run": "run.run shell.command.shell run.wait run.rerun run.fork triggers.watch environment.setup",
    "Read": "read.list_tasks read.show read.events read.calls read.result read.diff read.versions read.export "
    "conversations.app conversations.projects_app",
    "Answer": "answers.approve answers.reject answers.answer steer.edit steer.settle",
    "Steer": "steer.pause steer.resume steer.cancel steer.autonomy steer.pull steer.undo steer.delete",
    "Improve": "memory.rate audit.metrics memory.app skills.app audit.app versions.prompts versions.tools",
    "Operate": "operate.up operate.down operate.status operate.serve operate.logs doctor.doctor models.app",
    "Keep": "upkeep.backup upkeep.restore upkeep.prune upkeep.migrate",
    "Several machines": "cluster.join cluster.connect cluster.leave cluster.app",
    "Policy": "agents.app plans.app triggers.app secrets.app trust.app tokens.app",
}
"""Where in this package each command, or group of commands, is."""


def build_app(wanted: str | None = None) -> typer.Typer:
    """With just that command, if there is such a one: loading them all is a quarter of a quick command's time."""
    app = typer.Typer(
        help="Give planloop a goal. It writes a plan, shows it, and runs it on your own machines once you approve.",
        add_completion=False,
        pretty_exceptions_enable=False,
        # Without a callback, Typer would make a lone command the whole program.
        callback=lambda: None,
    )
    places = {}
    for panel, listed in _PANELS.items():
        for module, _, attribute in (place.rpartition(".") for place in listed.split()):
            places[module if attribute == "app" else attribute.partition("_")[0]] = panel, module, attribute
    # The shell offers the others.
    for name in [wanted] if wanted in places and wanted != "shell" else places:
        panel, module, attribute = places[name]
        command = getattr(import_module(f"planloop._cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)
    return app


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] or ["shell"]
    if arguments[:1] == ["--json"]:
        arguments.append(arguments.pop(0))
    try:
        status = build_app(arguments[0])(arguments, prog_name="planloop", standalone_mode=False)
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
