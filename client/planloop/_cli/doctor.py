"""The command that checks this machine and the running stack."""

import typer

from planloop._cli.output import Json, print_json, print_text

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def doctor(json: Json = False) -> None:
    """Check this machine, the settings and the running stack. Starts and installs nothing."""
    from planloop._stack.checks import run_checks

    checks = list(run_checks())
    healthy = all(check.status != "failed" for check in checks)
    if json:
        print_json({"ok": healthy, "checks": checks})
    else:
        width = max(len(check.name) for check in checks)
        for check in checks:
            print_text(f"{check.status:<8}", colour=_COLOURS[check.status], newline=False)
            print_text(f"{check.name:<{width}}  {check.detail}")
            if check.remedy:
                print_text(f"{'':<{width + 10}}{check.remedy}")
    if not healthy:
        raise typer.Exit(1)
