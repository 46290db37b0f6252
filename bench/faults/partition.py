"""Two machines join a third, each in a network namespace. Under load one is cut off, and later healed. Needs root."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.faults.cluster import load as cluster_load
from bench.faults.cluster.load import Load
from bench.faults.cluster.network import OWN_ADDRESS, Network
from planloop import connect
from tests.support.stack import Stack

NODES = ("second", "third")
_CUT_SECONDS, _CALM_SECONDS = 25, 10


async def measure(first: Stack, network: Network, stamps: Path) -> bool:
    async with connect(first.home) as client:
        async with Load(client, stamps) as load:
            await asyncio.sleep(_CALM_SECONDS)
            phases = {"Before": len(load.tasks)}
            network.cut("third")
            await asyncio.sleep(_CUT_SECONDS)
            phases["While the third was cut off"] = len(load.tasks)
            network.heal("third")
            healed_at = time.monotonic()
            while "third" not in first.cli("cluster", "list").stdout.partition("LOGIN")[0]:
                await asyncio.sleep(0.2)
            print(f"The third machine was back {time.monotonic() - healed_at:.0f} s after its link.")
            await asyncio.sleep(_CALM_SECONDS)
        start = 0
        for phase, end in (phases | {"After": len(load.tasks)}).items():
            facts = [fact for task in load.tasks[start:end] for fact in await client.events(task.id)]
            nodes = Counter(fact.data.node for fact in facts if fact.type == "planning.step_started")
            unknown = sum(fact.type == "planning.step_outcome_unknown" for fact in facts)
            print(f"{phase}: {end - start} tasks ended; steps by node {dict(nodes)}; {unknown} outcomes were unknown.")
            start = end
        return load.report()


def main() -> None:
    network = Network()
    with tempfile.TemporaryDirectory() as folder:
        first, stamps = Stack(Path(folder, "first"), {"executors": [], "node": "first"}), Path(folder, "stamps")
        token = json.loads(first.cli("up", "--detach", "--listen", OWN_ADDRESS, "--json").stdout)["join_token"]
        nodes, executors = [Stack(Path(folder, name), {"executors": []}) for name in NODES], []
        try:
            for name, node in zip(NODES, nodes, strict=True):
                python, variables = [*network.add(name), sys.executable], node.env | {"STAMPS": str(stamps)}
                join = ["-m", "planloop", "join", token, "--node", name, "--detach"]
                subprocess.run([*python, *join], env=variables, check=True, stdout=subprocess.DEVNULL)
                executors.append(subprocess.Popen([*python, cluster_load.__file__, "4"], env=variables))
            time.sleep(5)
            is_whole = asyncio.run(measure(first, network, stamps))
        finally:
            for executor in executors:
                executor.kill()
            for stack in (*nodes, first):
                stack.down()
    sys.exit(not is_whole)


if __name__ == "__main__":
    main()
