"""The `planloop` command."""

import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import typer
from pydantic import ValidationError
from typer.core import TyperGroup, TyperOption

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
    "Everyday": "run.run shell.command.shell operate.up read.list_tasks read.show answers.approve answers.reject "
    "read.diff steer.undo",
    "Do a job again": "run.rerun plans.app triggers.watch triggers.app",
    "Teach it": "memory.rate memory.app skills.app",
    "Set up": "doctor.doctor models.app secrets.app trust.app environment.setup",
    "Steer a task": "run.wait answers.answer steer.edit steer.pause steer.resume steer.cancel steer.pull "
    "steer.autonomy steer.settle run.fork",
    "A task's record": "read.result read.events read.calls read.versions read.export steer.delete",
    "Conversations and agents": "conversations.app conversations.projects_app agents.app",
    "From other tools": "mcp.command.mcp acp.command.acp tokens.app",
    "Services and storage": "operate.status operate.down operate.logs operate.serve upkeep.backup upkeep.restore "
    "upkeep.prune upkeep.migrate",
    "Several machines": "cluster.join cluster.connect cluster.leave cluster.app",
    "Measure and tune": "audit.metrics audit.app versions.prompts versions.tools",
}
"""The headings of `--help`, each with the module and the name of its commands, in the order that they are shown."""
_PLACES = {
    module if attribute == "app" else attribute.partition("_")[0]: (panel, module, attribute)
    for panel, listed in _PANELS.items()
    for module, _, attribute in (place.rpartition(".") for place in listed.split())
}
_ABOUT = """Give planloop a goal. It writes a plan, shows it, and runs it on your own machines once you approve.

planloop run "Which region sold most?" --workspace sales
"""


class _Commands(TyperGroup):
    def list_commands(self, ctx: object) -> list[str]:
        """Typer alone would list every group of commands after all the single ones."""
        return [name for name in _PLACES if name in self.commands]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _hide_types_of_flags(self, ctx)
        return super().parse_args(ctx, args)


def _hide_types_of_flags(command: Any, ctx: Any) -> None:
    """Typer's help has `--yes <bool>`, as if a flag took a value."""
    for parameter in command.get_params(ctx):
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _hide_types_of_flags(inner, ctx)


def build_app(wanted: str | None = None) -> typer.Typer:
    """With just that command, if there is such a one: loading them all is a quarter of a quick command's time."""
    app = typer.Typer(
        cls=_Commands,
        help=_ABOUT,
        add_completion=False,
        pretty_exceptions_enable=False,
        # Without a callback, Typer would make a lone command the whole program.
        callback=lambda: None,
    )
    # The shell offers the others.
    for name in [wanted] if wanted in _PLACES and wanted != "shell" else _PLACES:
        panel, module, attribute = _PLACES[name]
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
