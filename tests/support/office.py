"""Real LibreOffice: the one on PATH, or else Debian's, unpacked into planloop's cache without root."""

import os
import subprocess
from pathlib import Path

from planloop._stack.programs import Program
from planloop_runtime.settings import Settings
from tests.support.debian import unpack, write_launcher

_PACKAGES = ("libreoffice-calc", "libreoffice-writer", "fonts-dejavu-core")
_ALWAYS_RECALCULATE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode"><value>0</value></prop></item>
</oor:items>"""


def _from_debian(prefix, scratch):
    root = unpack(_PACKAGES, prefix, scratch)
    _relocate(root)
    programs = root / "usr/lib/libreoffice/program"
    write_launcher(prefix, programs / "soffice", [programs])


def _relocate(root):
    """Debian's packages name absolute paths, and leave it to their install scripts to put the settings in /etc."""
    for link in [path for path in root.rglob("*") if path.is_symlink() and path.readlink().is_absolute()]:
        target = root / link.readlink().relative_to("/")
        link.unlink()
        link.symlink_to(target)
    office = root / "usr/lib/libreoffice"
    for settings in [*office.glob("program/*rc"), *root.glob("etc/libreoffice/*rc")]:
        if settings.is_file() and not settings.is_symlink():
            text = settings.read_text().replace(
                "file:///etc/libreoffice/registry", "file:///usr/lib/libreoffice/share/.registry"
            )
            settings.write_text(text.replace("file:///", f"{root.as_uri()}/"))


LIBREOFFICE = Program("soffice", "libreoffice", _from_debian, suits=lambda _: True, remedy="Put soffice on PATH.")


def converted(files, folder: Path, to):
    """Opens the files, given by name, calculates every formula afresh, and returns them saved in the format `to`."""
    (profile := folder / "profile" / "user").mkdir(parents=True, exist_ok=True)
    if not (settings := profile / "registrymodifications.xcu").exists():
        settings.write_text(_ALWAYS_RECALCULATE)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    program = LIBREOFFICE.ensure(Settings().cache, print)
    options = [f"-env:UserInstallation={profile.parent.as_uri()}", "--headless", "--convert-to", to, "--outdir", "out"]
    environment = {**os.environ, "LC_ALL": "C.UTF-8"}
    subprocess.run([program, *options, *files], cwd=folder, env=environment, check=True, capture_output=True)
    return {name: (folder / "out" / name).with_suffix(f".{to}").read_bytes() for name in files}
