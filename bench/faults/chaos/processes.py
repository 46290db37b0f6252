"""The processes that the chaos benchmark kills: a real local stack, and a user's executor."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from planloop._stack.control import ensure_stack, stack_info, stop_stack
from planloop_runtime.bus.connection import Bus
from planloop_runtime.fleet import roll_call
from planloop_runtime.settings import load_settings

OWN_EXECUTOR = "executor-shop"
WIPE = "nats and its store"
SERVICES = ("ledger", "planner", "reflection", "host", "executor-tools", "executor-openai", OWN_EXECUTOR)
VICTIMS = (*SERVICES, "nats", WIPE, "postgres")


class Rig:
    def __init__(self, home: Path, world_url: str) -> None:
        home.mkdir(parents=True)
        executors = [{"backend": "openai", "url": f"{world_url}/v1", "slots": 8}]
        (home / "config.yaml").write_text(json.dumps({"executors": executors}))
        self.home = home
        self._settings = load_settings(home)
        self._world_url = world_url
        self._own: subprocess.Popen[bytes] | None = None

    def start(self) -> str:
        """Returns the broker's address."""
        url = ensure_stack(self._settings, lambda _: None).nats_url
        self._start_own_executor()
        return url

    def stop(self) -> None:
        self._kill_own_executor()
        stop_stack(self._settings)

    def pids(self) -> dict[str, int | None]:
        info = stack_info(self._settings)
        assert info and self._own, "the supervisor is gone"
        return {service.name: service.pid for service in info.services} | {OWN_EXECUTOR: self._own.pid}

    def kill(self, victim: str) -> int | None:
        """The supervisor restarts its own processes. A user's executor is restarted here, as systemd would."""
        pid = self.pids()["nats" if victim == WIPE else victim]
        if victim == OWN_EXECUTOR:
            self._kill_own_executor()
            self._start_own_executor()
        elif pid:
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                if victim == WIPE:
                    # Frozen first, so that its successor cannot open the store before it is gone.
                    process.suspend()
                    shutil.rmtree(self.home / "nats", ignore_errors=True)
                process.kill()
        return pid

    async def await_everyone(self, bus: Bus, killed: set[int | None]) -> None:
        while True:
            pids = self.pids()
            heard = {beat.pid for beat in await roll_call(bus, 0.1)}
            if heard >= {pids[name] for name in SERVICES} and not killed & set(pids.values()):
                return
            await asyncio.sleep(0.05)

    def _start_own_executor(self) -> None:
        command = [sys.executable, str(Path(__file__).with_name("executor.py")), self._world_url]
        with (self.home / "logs" / f"{OWN_EXECUTOR}.log").open("ab") as log:
            environment = os.environ | {"PLANLOOP_HOME": str(self.home)}
            self._own = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def _kill_own_executor(self) -> None:
        if self._own:
            self._own.kill()
            self._own.wait()
