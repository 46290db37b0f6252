"""The files in deploy/, and the real programs that read them."""

import subprocess
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.real_servers import installed

DEPLOY = Path(__file__).parents[2] / "deploy"
_PACKAGES = {
    "kustomize": "kustomize 5.8.*",
    "kube-apiserver": "kubernetes-server 1.34.*",
    "etcd": "etcd 3.4.*",
    "prometheus": "prometheus 2.34.*",
    "docker-compose": "docker-compose 5.*",
}


def program(name):
    return installed(name, _PACKAGES[name].replace(" ", "-").removesuffix(".*"), _PACKAGES[name])


@cache
def built(folder):
    text = subprocess.run([program("kustomize"), "build", folder], check=True, stdout=subprocess.PIPE).stdout
    return list(YAML(typ="safe").load_all(text))
