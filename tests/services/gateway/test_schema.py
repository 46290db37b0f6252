"""schemathesis, against the API's own description."""

import subprocess
import sys
from pathlib import Path

from tests.support.running import step

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"


def test_no_request_breaks_the_api_or_its_schema(served, api, tmp_path):
    """Most requests name a real task, so that they get past the first look-up."""
    task = api.until(api.submit(step("hello", "echo", text="Hello")), "pending_approval")
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.task_id" = "{task["id"]}"\n')
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{served.url}/openapi.json"]
    options = ["--checks", CHECKS, "--phases", "fuzzing", "--max-examples", "6", "--seed", "1", "--no-shrink"]
    # A stream has no end to wait for.
    options += ["--exclude-path", "/api/stream", "--header", f"Authorization: Bearer {served.token}"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:]
