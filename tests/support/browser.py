"""Real Chromium: the one on PATH, or else Debian's, unpacked into planloop's cache without root."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from planloop._stack.programs import Program
from planloop_runtime.settings import Settings
from tests.support.debian import unpack, write_launcher

_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_PACKAGES = ("chromium", "fonts-inter")


def _from_debian(prefix, scratch):
    """With a font, since a bare system has none."""
    root = unpack(_PACKAGES, prefix, scratch)
    write_launcher(prefix, root / "usr/lib/chromium/chromium", root.glob("usr/lib/*-linux-gnu/pulseaudio"))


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
