"""A page's main text. It is found in a process of its own, since a page can make that slow or large."""

import asyncio
import os
import sys
from contextlib import suppress

from planloop_contracts.base import PlanloopError

_PROCESSES = asyncio.Semaphore(os.cpu_count() or 1)


async def readable_text(html: bytes, charset: str | None, name: str, seconds: float) -> str:
    async with _PROCESSES:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, charset or "", stdin=pipe, stdout=pipe, stderr=pipe
        )
        try:
            text, complaint = await asyncio.wait_for(process.communicate(html), seconds)
        except TimeoutError:
            message = f"the text of {name} was not found within {seconds:g} s (setting download_seconds)"
            raise PlanloopError("limit_exceeded", message) from None
        finally:
            with suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        raise PlanloopError("bad_page", f"{name} cannot be read: {complaint.decode(errors='replace')[-200:].strip()}")
    if not text.strip():
        raise PlanloopError("bad_page", f"{name} has no readable text; it may need JavaScript")
    return text.decode()


def _extract(charset: str) -> None:
    import trafilatura

    page: str | bytes = (data := sys.stdin.buffer.read())
    with suppress(LookupError):
        page = data.decode(charset, "replace")
    text = trafilatura.extract(page, output_format="markdown", include_comments=False, favor_recall=True)
    sys.stdout.buffer.write((text or trafilatura.html2txt(page)).encode(errors="replace"))


if __name__ == "__main__":
    _extract(sys.argv[1])
