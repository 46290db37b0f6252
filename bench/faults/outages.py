"""Runs the pods of deploy/k8s in network namespaces, and under load freezes and kills ledgers and NATS servers.

It needs root. docs/measurements.md has the method.
"""

import argparse
import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dotenv import dotenv_values

from bench.faults.cluster import load as cluster_load
from bench.faults.cluster.load import Load
from bench.faults.cluster.network import OWN_ADDRESS, Network
from bench.faults.cluster.pods import Pods
from planloop import Goal, connect
from planloop._cluster.credentials import write_credentials
from planloop._stack import programs
from planloop._stack.access import Door
from planloop._stack.layout import Layout
from planloop._stack.postgres import Postgres
from planloop_runtime.bus.address import nats_address
from planloop_runtime.settings import Settings
from tests.support.deployment import DEPLOY, built
from tests.support.stack import Stack

_SETTLE_SECONDS = 15


class OpenPostgres(Postgres):
    def prepare(self) -> list[str]:
        command = super().prepare()
        with (self.layout.postgres_data / "pg_hba.conf").open("a") as rules:
            print("host all all samenet scram-sha-256", file=rules)
        return [*command, f"--listen_addresses={OWN_ADDRESS}"]


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    (layout := Layout(folder / "database")).create()
    server = OpenPostgres("postgres", layout, "bench", programs.POSTGRES.ensure(Settings().cache, print), Door(5432))
    server.start()
    yield f"postgresql://planloop:{server.door.password}@postgres:5432/postgres"
    os.kill(server.pid, signal.SIGQUIT)


def is_active(pods: Pods, ledger: str) -> bool:
    return "planloop_ledger_active 1.0" in pods.get(ledger, "/metrics", 8080).text.splitlines()


def strike(pods: Pods, name: str, number: signal.Signals) -> None:
    for process in pods.processes(name):
        process.send_signal(number)


async def outage(pods: Pods, load: Load, kind: str, number: signal.Signals) -> None:
    ledgers = sorted(("ledger-0", "ledger-1"), key=lambda name: not is_active(pods, name))
    victim, takeover = ledgers[0] if kind == "ledger" else kind, ""
    strike(pods, victim, number)
    struck_at = time.monotonic()
    if kind == "ledger":
        while not await asyncio.to_thread(is_active, pods, ledgers[1]):
            await asyncio.sleep(0.05)
        takeover = f"{time.monotonic() - struck_at:.1f}"
    await asyncio.sleep(_SETTLE_SECONDS)
    while load.ended_at[-1] < time.monotonic() - 1:
        await asyncio.sleep(0.2)
    print(f"| {number.name} to {kind} | {takeover} | {load.longest_gap(struck_at):.1f} |", flush=True)
    if number == signal.SIGSTOP:
        strike(pods, victim, signal.SIGCONT)
    else:
        await asyncio.to_thread(pods.start, victim)
    await asyncio.to_thread(pods.await_probes, victim)
    await asyncio.sleep(3)


async def measure(pods: Pods, home: Path, stamps: Path) -> bool:
    async with connect(home) as client:
        code = {"steps": [{"id": "code", "tool": "python", "args": {"code": "print(6 * 7)"}}]}
        task = await client.run(Goal(goal="Run code", plan=code), yes=True)
        print(f"A sandboxed step in the tools pod gave: {task.answer or task.error}")
        streams = pods.get("nats-0", "/jsz?streams=true&config=true", 8222).json()["account_details"][0]
        print(f"Replicas: { {each['name']: each['config']['num_replicas'] for each in streams['stream_detail']} }")
        print("| Outage | The standby is active after, s | Longest time in which no task ended, s |\n|---|---|---|")
        async with Load(client, stamps) as load:
            await asyncio.sleep(5)
            for number in (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM):
                await outage(pods, load, "ledger", number)
            for server in ("nats-0", "nats-1", "nats-2"):
                await outage(pods, load, server, signal.SIGKILL)
        return load.report() and task.answer == "42"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venv", type=Path, required=True, help="one that the Dockerfile's install step has filled")
    parser.add_argument("--keep", type=Path, help="a new folder for the pods' logs and volumes")
    options = parser.parse_args()
    # Before the network is left behind.
    cache, objects = Settings().cache, built(DEPLOY / "k8s" / "overlays" / "outside-postgres")
    found = [each.ensure(cache, print) for each in (programs.NATS, programs.BUBBLEWRAP, programs.POSTGRES)]
    network, path = (
        Network(),
        ":".join(map(str, [options.venv.resolve() / "bin", *(p.parent for p in found), "/usr/bin"])),
    )
    with tempfile.TemporaryDirectory() as scratch, postgres(folder := options.keep or Path(scratch)) as dsn:
        write_credentials(folder / "credentials", [])
        secrets = dotenv_values(folder / "credentials" / "passwords.env") | {"PLANLOOP_POSTGRES_DSN": dsn}
        pods = Pods(objects, network, folder, secrets, path)
        for file in ("hosts", "host.conf"):
            subprocess.run(["mount", "--bind", folder / file, f"/etc/{file}"], check=True)
        for action in (pods.start, pods.await_probes):
            for name in pods.specs:
                action(name)
        print(f"These pods pass their probes: {', '.join(pods.specs)}")

        def url(role: str) -> str:
            return nats_address(
                role, secrets[f"NATS_PASSWORD_{role.upper()}"], "nats", 4222, folder / "credentials/ca.pem"
            )

        operator = Stack(folder / "operator", {"nats_url": url("operator")})
        variables = operator.env | {"PLANLOOP_NATS_URL": url("executor"), "STAMPS": str(folder / "stamps")}
        subprocess.Popen([sys.executable, cluster_load.__file__, "8"], env=variables)
        time.sleep(3)
        is_whole = asyncio.run(measure(pods, operator.home, folder / "stamps"))
        for name in pods.specs:
            strike(pods, name, signal.SIGKILL)
    sys.exit(not is_whole)


if __name__ == "__main__":
    main()
