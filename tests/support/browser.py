"""Real Chromium: the one on PATH, or else Debian's, unpacked into planloop's cache without root."""

import shlex
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from planloop._stack.nats_sources import apt_with_own_lists
from planloop._stack.programs import Program
from planloop_runtime.settings import Settings

_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_PACKAGES = ("chromium", "fonts-inter")


def _from_debian(prefix, scratch):
    """With the libraries that this system lacks, and a font, since a bare system has none."""
    (scratch / "archives" / "partial").mkdir(parents=True)
    download = ("install", "--yes", "--download-only", "--no-install-recommends", "-oDebug::NoLocking=1")
    subprocess.run([*apt_with_own_lists(scratch), *download, "-qq", *_PACKAGES], check=True)
    root = prefix / "debian"
    root.mkdir(parents=True)
    for package in (scratch / "archives").glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    (prefix / "fonts.conf").write_text(
        f'<fontconfig><include ignore_missing="yes">/etc/fonts/fonts.conf</include>'
        f"<dir>{root}/usr/share/fonts</dir><cachedir>{prefix}/font-cache</cachedir></fontconfig>"
    )
    libraries = [*root.glob("**/lib/*-linux-gnu"), *root.glob("usr/lib/*-linux-gnu/pulseaudio")]
    variables = {"LD_LIBRARY_PATH": ":".join(map(str, libraries)), "FONTCONFIG_FILE": prefix / "fonts.conf"}
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), f"{root}/usr/lib/chromium/chromium"]
    (launcher := prefix / "bin" / "chromium").parent.mkdir()
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o755)


CHROMIUM = Program("chromium", "chromium", _from_debian, suits=lambda _: True, remedy="Put chromium on PATH.")


@contextmanager
def chromium():
    program = CHROMIUM.ensure(Settings().cache, print)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()
