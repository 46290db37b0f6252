"""Debian's programs, unpacked without root."""

import shlex
import subprocess

from planloop._stack.nats_sources import apt_with_own_lists


def unpack(packages, prefix, scratch):
    """With the libraries that this system lacks. Returns the folder that stands for /."""
    (scratch / "archives" / "partial").mkdir(parents=True)
    download = ("install", "--yes", "--download-only", "--no-install-recommends", "-oDebug::NoLocking=1")
    subprocess.run([*apt_with_own_lists(scratch), *download, "-qq", *packages], check=True)
    root = prefix / "debian"
    root.mkdir(parents=True)
    for package in (scratch / "archives").glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    return root


def write_launcher(prefix, program, libraries):
    """Puts a command in the prefix's bin that runs the program with the unpacked libraries and fonts."""
    root = prefix / "debian"
    (prefix / "fonts.conf").write_text(
        f'<fontconfig><include ignore_missing="yes">/etc/fonts/fonts.conf</include>'
        f"<dir>{root}/usr/share/fonts</dir><cachedir>{prefix}/font-cache</cachedir></fontconfig>"
    )
    folders = [*libraries, *root.glob("**/lib/*-linux-gnu")]
    variables = {"LD_LIBRARY_PATH": ":".join(map(str, folders)), "FONTCONFIG_FILE": prefix / "fonts.conf"}
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), str(program)]
    (launcher := prefix / "bin" / program.name).parent.mkdir()
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o755)
