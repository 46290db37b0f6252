"""Every kustomization, built by kustomize and sent to a real kube-apiserver."""

import re
import secrets

import httpx
import pytest

from planloop._cluster.credentials import write_credentials
from planloop._cluster.logins import users_config
from planloop_runtime.settings import Settings
from tests.support.deployment import DEPLOY, built, program
from tests.support.real_servers import free_port, serving

FOLDERS = sorted(path.parent for path in DEPLOY.rglob("kustomization.yaml"))
WHOLE = [folder for folder in FOLDERS if "k8s" in folder.parts]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    write_credentials(folder, [])
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    etcd = [program("etcd"), f"--data-dir={folder}/etcd", f"--listen-client-urls={store}", f"--listen-peer-urls={peer}"]
    etcd += [f"--advertise-client-urls={store}", f"--initial-advertise-peer-urls={peer}"]
    options = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "tls-cert-file": folder / "server.pem",
        "tls-private-key-file": folder / "server-key.pem",
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": "https://localhost",
        "service-account-key-file": folder / "server.pem",
        "service-account-signing-key-file": folder / "server-key.pem",
        "service-cluster-ip-range": "10.96.0.0/24",
    }
    server = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in options.items())]
    url, headers = f"https://127.0.0.1:{port}", {"Authorization": f"Bearer {token}"}
    with (
        serving([*etcd, f"--initial-cluster=default={peer}"], {}, tmp_path_factory.mktemp("etcd"), f"{store}/health"),
        serving(server, {}, folder, f"{url}/readyz"),
        httpx.Client(base_url=url, headers=headers, verify=False, trust_env=False, timeout=60) as client,
    ):
        client.post("/api/v1/namespaces", json={"metadata": {"name": "planloop"}}).raise_for_status()
        yield client


def pods(folder):
    return [each["spec"]["template"]["spec"] for each in built(folder) if "template" in each.get("spec", {})]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_api_server_accepts_each_object_without_a_warning(api, folder):
    for each in built(folder):
        group = f"/{'apis' if '/' in each['apiVersion'] else 'api'}/{each['apiVersion']}"
        kind = next(kind for kind in api.get(group).json()["resources"] if kind["kind"] == each["kind"])
        path = f"{group}{'/namespaces/planloop' * kind['namespaced']}/{kind['name']}/{each['metadata']['name']}"
        options = {"dryRun": "All", "fieldValidation": "Strict", "fieldManager": "test"}
        answer = api.patch(path, json=each, params=options, headers={"Content-Type": "application/apply-patch+yaml"})
        assert answer.is_success and "warning" not in answer.headers, (answer.text[:600], answer.headers.get("warning"))


@pytest.mark.parametrize("folder", WHOLE, ids=lambda folder: folder.name)
def test_pods_are_limited_not_root_and_get_only_secrets_that_are_made(folder, tmp_path):
    write_credentials(tmp_path, [])
    made = {*re.findall(r"^\w+", (tmp_path / "passwords.env").read_text(), re.M), "PLANLOOP_POSTGRES_DSN"}
    assert "Secret" not in {each["kind"] for each in built(folder)}
    for pod in pods(folder):
        assert pod["securityContext"]["runAsNonRoot"] and all("readinessProbe" in each for each in pod["containers"])
        for container in (*pod["containers"], *pod.get("initContainers", ())):
            assert {"requests", "limits"} <= container["resources"].keys()
            defined = set()
            for variable in container.get("env", ()):
                assert set(re.findall(r"\$\((\w+)\)", variable.get("value", ""))) <= defined
                assert variable.get("valueFrom", {}).get("secretKeyRef", {"key": "POSTGRES_PASSWORD"})["key"] in made
                defined.add(variable["name"])


def test_each_setting_in_the_deployments_exists():
    texts = [file.read_text() for file in DEPLOY.rglob("*.yaml")]
    named = {name.lower() for text in texts for name in re.findall(r"\bPLANLOOP_([A-Z_]+)", text)}
    assert "nats_url" in named and named <= Settings.model_fields.keys()


def test_the_nats_users_are_those_of_the_roles():
    """`planloop cluster credentials` writes the current file."""
    assert (DEPLOY / "nats" / "users.conf").read_text() == users_config()
