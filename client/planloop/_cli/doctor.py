"""The command that checks this machine and the running stack."""

import typer

from planloop._cli.output import Json, out, plain, print_json

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}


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
            out.print(f"{check.status:<8}", style=_STYLES[check.status], end="")
            out.print(plain(f"{check.name:<{width}}  {check.detail}"))
            if check.remedy:
                out.print(plain(f"{'':<{width + 10}}{check.remedy}"))
    if not healthy:
        raise typer.Exit(1)
