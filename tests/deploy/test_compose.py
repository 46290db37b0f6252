"""The Compose file, as Compose itself reads it."""

import json
import subprocess
from pathlib import Path

from planloop._cluster.credentials import write_credentials
from tests.support.deployment import DEPLOY, program


def test_it_is_valid_with_passwords_and_refused_without(tmp_path):
    compose = [program("docker-compose"), "--file", DEPLOY / "compose" / "compose.yaml"]
    assert subprocess.run([*compose, "config"], capture_output=True).returncode
    write_credentials(tmp_path, [])
    command = [*compose, "--env-file", tmp_path / "passwords.env", "config", "--format", "json"]
    services = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["services"].values()
    mounts = [
        Path(mount["source"]) for each in services for mount in each.get("volumes", ()) if mount["type"] == "bind"
    ]
    assert mounts and all(path.exists() for path in mounts)
    assert {port["host_ip"] for each in services for port in each.get("ports", ())} == {"127.0.0.1"}
    targets = {each["build"]["target"] for each in services if "build" in each}
    assert all(f" AS {target}\n" in (DEPLOY / "Dockerfile").read_text() for target in targets)
