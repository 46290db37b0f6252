"""Runs a kustomization's pods with no Kubernetes: each one's own command, variables, volumes, user and probes."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import psutil

from bench.faults.cluster.network import OWN_ADDRESS, Network

Object = dict[str, Any]
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/sys", "/etc/ssl", "/etc/alternatives", "/etc/ld.so.cache")


class Pods:
    def __init__(
        self, objects: list[Object], network: Network, folder: Path, secrets: dict[str, str], path: str
    ) -> None:
        self._objects, self._network, self._folder, self._secrets, self._path = objects, network, folder, secrets, path
        self.specs = dict(self._pods())
        self._processes: dict[str, psutil.Popen] = {}
        for name in self.specs:
            network.add(name)
        lines = [f"{at} {name}.nats-peers nats" for name, at in network.addresses.items() if name.startswith("nats")]
        (folder / "hosts").write_text("\n".join([*lines, f"{OWN_ADDRESS} postgres", "127.0.0.1 localhost", ""]))
        (folder / "host.conf").write_text("multi on\n")

    def _pods(self) -> Iterator[tuple[str, Object]]:
        """A node's pods are those of a node with the label `cpu`."""
        least = {each["metadata"]["name"]: each["spec"]["minReplicas"] for each in self._of("HorizontalPodAutoscaler")}
        for each in self._of("StatefulSet", "Deployment", "DaemonSet"):
            name, pod = each["metadata"]["name"], each["spec"]["template"]["spec"]
            if set(pod.get("nodeSelector", {}).values()) <= {"cpu"}:
                yield from ((f"{name}-{n}", pod) for n in range(each["spec"].get("replicas", least.get(name, 1))))

    def _of(self, *kinds: str) -> list[Object]:
        return [each for each in self._objects if each["kind"] in kinds]

    def _data(self, name: str) -> dict[str, str]:
        return next(each["data"] for each in self._of("ConfigMap") if each["metadata"]["name"] == name)

    def start(self, name: str) -> None:
        with (self._folder / f"{name}.log").open("ab") as log:
            for container in self.specs[name].get("initContainers", ()):
                subprocess.run(self._command(name, container), stdout=log, stderr=log, check=True)
            command = self._command(name, self.specs[name]["containers"][0])
            self._processes[name] = psutil.Popen(command, stdout=log, stderr=log)

    def processes(self, name: str) -> list[psutil.Process]:
        return self._processes[name].children(recursive=True)

    def get(self, name: str, path: str, port: int) -> httpx.Response:
        return httpx.get(f"http://{self._network.addresses[name]}:{port}{path}", trust_env=False)

    def await_probes(self, name: str) -> None:
        container, deadline = self.specs[name]["containers"][0], time.monotonic() + 120
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in (container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")):
            while not self._answers(name, probe["path"], ports[probe["port"]]):
                if self._processes[name].poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{name} fails {probe['path']}:\n{(self._folder / f'{name}.log').read_text()[-2000:]}")
                time.sleep(0.2)

    def _answers(self, name: str, path: str, port: int) -> bool:
        try:
            return self.get(name, path, port).is_success
        except httpx.HTTPError:
            return False

    def _command(self, name: str, container: Object) -> list[str]:
        # This machine's programs stand in for the image's.
        homes = {sys.base_prefix, *(str(Path(each).parent) for each in self._path.split(":") if each != "/usr/bin")}
        words = [*self._network.add(name), shutil.which("bwrap", path=self._path), "--unshare-user", "--clearenv"]
        words += ["--uid", str(self.specs[name]["securityContext"]["runAsUser"]), "--dev", "/dev"]
        words += ["--bind", "/proc", "/proc"]
        for mount in container.get("volumeMounts", ()):
            words += ["--bind", str(self._volume(name, mount["name"])), mount["mountPath"]]
        words += [word for path in (*_SYSTEM, *homes) for word in ("--ro-bind-try", path, path)]
        for file in ("hosts", "host.conf"):
            words += ["--ro-bind", str(self._folder / file), f"/etc/{file}"]
        words += [word for pair in self._variables(name, container).items() for word in ("--setenv", *pair)]
        command = [*container.get("command", ["planloop"]), *container.get("args", ())]
        return [*words, "--remount-ro", "/", "--chdir", "/", *command]

    def _variables(self, name: str, container: Object) -> dict[str, str]:
        found = {"PATH": self._path, "HOME": "/home/planloop", "PLANLOOP_HOME": "/home/planloop"}
        found["PLANLOOP_CACHE"] = "/cache"
        for source in container.get("envFrom", ()):
            found |= self._data(source["configMapRef"]["name"])
        for variable in container["env"]:
            match variable:
                case {"value": value}:
                    value = re.sub(r"\$\((\w+)\)", lambda reference: found[reference[1]], value)
                case {"valueFrom": {"secretKeyRef": {"key": key}}}:
                    value = self._secrets[key]
                case {"valueFrom": {"fieldRef": {"fieldPath": field}}}:
                    value = {"metadata.name": name, "spec.nodeName": "node-1.example"}[field]
            found[variable["name"]] = value
        return found

    def _volume(self, pod: str, name: str) -> Path:
        (folder := self._folder / "volumes" / pod / name).mkdir(parents=True, exist_ok=True)
        match next((each for each in self.specs[pod]["volumes"] if each["name"] == name), None):
            case {"configMap": {"name": source}}:
                for file, text in self._data(source).items():
                    (folder / file).write_text(text)
            case {"secret": secret}:
                for file in [item["key"] for item in secret.get("items", ())] or (
                    "ca.pem",
                    "server.pem",
                    "server-key.pem",
                ):
                    shutil.copy(self._folder / "credentials" / file, folder)
        return folder
