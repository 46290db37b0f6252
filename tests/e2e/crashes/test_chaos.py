"""A small seeded run of the chaos benchmark."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_killing_every_kind_of_process_loses_and_repeats_nothing(tmp_path):
    options = [
        "--tasks",
        "40",
        "--kills",
        "10",
        "--at-once",
        "3",
        "--seed",
        "3",
        "--home",
        tmp_path / "home",
        "--client-kills",
        "0",
        "--json",
    ]
    run = subprocess.run(
        [sys.executable, "-m", "bench.faults.chaos", *options], cwd=ROOT, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    report = json.loads(run.stdout)
    assert (report["tasks"], report["kills"]) == (40, 10)
    assert [report[name] for name in ("lost", "stuck", "outside_effects_repeated", "finished_steps_rerun")] == [0] * 4
