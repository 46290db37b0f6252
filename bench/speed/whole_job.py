"""Where the time of the README's goal goes, on the real model.

    python -m bench.speed.whole_job --model MODEL.gguf

The first run loads the model and fills its caches. Each later one is in a new project, and so reuses no plan.
"""

import argparse
import asyncio
import json
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import planloop
from planloop_contracts import events
from tests.support.stack import Stack

GOAL = "Which region had the highest revenue? Save a two-sentence note on it to summary.md"
WORKSPACE = Path(__file__).parents[2] / "examples" / "sales"


async def seconds_at_work(stack: Stack, task_id: str) -> float:
    """The time of its planning calls and its steps, which run one after another. It prints each model call."""
    async with planloop.connect(stack.home) as client:
        facts, calls = await client.events(task_id), [record.summary for record in await client.calls(task_id)]
    for call in calls:
        tokens = f"{call.prompt_tokens} tokens in, {call.reply_tokens} out"
        print(f"  {call.step_id or call.role}: {call.seconds:.1f} s, {tokens}")
    steps = [fact.data.seconds for fact in facts if isinstance(fact.data, events.StepReported)]
    return sum(steps) + sum(call.seconds for call in calls if call.step_id is None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path, required=True, help="a GGUF file")
    parser.add_argument("--rounds", type=int, default=3, help="runs after the first")
    options = parser.parse_args()
    config, runs = {"executors": [{"backend": "llamacpp", "model": str(options.model.absolute())}]}, []
    with tempfile.TemporaryDirectory() as scratch, Stack(Path(scratch, "home"), config) as stack:
        for _ in range(1 + options.rounds):
            folder, started = shutil.copytree(WORKSPACE, Path(scratch, uuid4().hex)), time.perf_counter()
            task = json.loads(stack.cli("run", GOAL, "--workspace", folder, "--yes", "--json").stdout)
            seconds = time.perf_counter() - started
            print(f"{seconds:.1f} s: {(folder / 'summary.md').read_text().strip()}")
            runs.append((seconds, 1 - asyncio.run(seconds_at_work(stack, task["id"])) / seconds))
    seconds, outside = map(statistics.median, zip(*runs[1:], strict=True))
    print(f"The first run took {runs[0][0]:.1f} s. A warm one takes {seconds:.1f} s,", end=" ")
    print(f"{outside:.1%} of it outside the model and the tools.")


if __name__ == "__main__":
    main()
