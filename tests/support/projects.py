"""The example repository, with a package index on loopback that has its dependency."""

import io
import shutil
import subprocess
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from tests.support.sites import Page

EXAMPLES = Path(__file__).parents[2] / "examples"


def index_pages():
    """The copy of `packaging` that is installed here, as a wheel again."""
    installed = distribution("packaging")
    with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
        for file in installed.files:
            if file.suffix != ".pyc":
                wheel.writestr(str(file), file.read_binary())
    name = f"packaging-{installed.version}-py3-none-any.whl"
    listing = Page(f'<a href="/{name}">{name}</a>', headers={"Content-Type": "text/html"})
    return {"/simple/packaging/": listing, f"/{name}": data.getvalue()}


def repository(folder, index_url):
    shutil.copytree(EXAMPLES / "repair", folder, ignore=shutil.ignore_patterns("__pycache__"))
    with (folder / "planloop.yaml").open("a") as declaration:
        declaration.write(f'variables: {{PIP_INDEX_URL: "{index_url}/simple"}}\n')
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    subprocess.run(["git", "-C", folder, "add", "."], check=True)
    return folder
