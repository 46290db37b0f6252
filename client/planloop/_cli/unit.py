"""What makes the system start the local stack at boot."""

import os
import plistlib
import sys

from planloop_runtime.settings import Settings

_COMMAND = [sys.executable, "-m", "planloop", "up"]


def service_unit(settings: Settings) -> str:
    environment = {"PLANLOOP_HOME": str(settings.home), "PLANLOOP_CACHE": str(settings.cache)}
    environment["PATH"] = os.environ.get("PATH", os.defpath)
    return _launchd(environment) if sys.platform == "darwin" else _systemd(environment)


def _systemd(environment: dict[str, str]) -> str:
    variables = "\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items())
    return f"""\
# Save as ~/.config/systemd/user/planloop.service, then run:
#   systemctl --user enable --now planloop && loginctl enable-linger
[Unit]
Description=planloop's local stack

[Service]
{variables}
ExecStart={" ".join(_quoted(word).replace("$", "$$") for word in _COMMAND)}
KillMode=mixed
Restart=always
RestartSec=5

[Install]
WantedBy=default.target
"""


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'


def _launchd(environment: dict[str, str]) -> str:
    agent = {"Label": "planloop", "ProgramArguments": _COMMAND, "EnvironmentVariables": environment, "KeepAlive": True}
    return plistlib.dumps(agent).decode()
