"""A user's executor. Each tool notes that it ran in a folder, and ends when a file there lets it."""

import json
import os
import time
from pathlib import Path

import planloop


def act(step, folder):
    with Path(folder, f"{step.step_id}.runs").open("a") as runs:
        runs.write(json.dumps({"key": step.idempotency_key, "pid": os.getpid()}) + "\n")
    while not any(Path(folder, f"{step.step_id}.{name}").exists() for name in ("go", f"go-{step.attempt}")):
        time.sleep(0.02)
    return f"{step.step_id} by attempt {step.attempt}"


@planloop.tool(effects="outside")
def charge(step: planloop.StepContext, folder: str) -> str:
    return act(step, folder)


@planloop.tool(effects="outside", repeatable=True)
def put(step: planloop.StepContext, folder: str) -> str:
    return act(step, folder)


if __name__ == "__main__":
    planloop.serve(charge, put)
