"""One peer's answer to the item on standard input. It runs in the peers' environment, inside the item's folder.

python peer.py PEERS_SCRIPT bare|smolagents URL SECONDS
"""

import json
import os
import runpy
import sys
import threading
import time
from pathlib import Path
from typing import Any

import openai
import smolagents
from openai.resources.chat.completions import Completions

_NAMES_LISTED = 60


@smolagents.tool
def read_file(name: str) -> str:
    """Returns the text of a file.

    Args:
        name: The file's name.
    """
    return Path(name).read_text("utf-8")


@smolagents.tool
def write_file(name: str, text: str) -> str:
    """Writes text to a file.

    Args:
        name: The file's name.
        text: What it is to hold.
    """
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return f"Wrote {name}"


def smolagents_in_folder(script: dict[str, Any], url: str, item: dict[str, Any]) -> str:
    """The peers' agent, with the files on disk, `open`, a tool that writes, and any import."""
    model = smolagents.OpenAIServerModel(
        "local", url, "none", temperature=0, max_tokens=script["MAX_TOKENS"], flatten_messages_as_text=True
    )
    agent = smolagents.CodeAgent(
        tools=[read_file, write_file],
        model=model,
        instructions=script["NO_THINKING"],
        max_steps=4,
        verbosity_level=-1,
        additional_authorized_imports=["*"],
        executor_kwargs={"additional_functions": {"open": open}},
    )
    names = list(item["files"])
    more = f", and {len(names) - _NAMES_LISTED} more" * (len(names) > _NAMES_LISTED)
    return str(agent.run(f"{item['goal']}\nFiles in the current folder: {', '.join(names[:_NAMES_LISTED])}{more}"))


def main() -> None:
    path, peer, url, limit = sys.argv[1:]
    script, item, create = runpy.run_path(path), json.load(sys.stdin), Completions.create
    reply: dict[str, Any] = {"answer": "", "tokens_read": 0, "tokens_written": 0, "error": "it ran out of time"}
    lost: list[Exception] = []

    def counted(*arguments: Any, **options: Any) -> Any:
        try:
            # The client's own limit of ten minutes is too short for a long prompt on a slow machine.
            completion = create(*arguments, **options | {"timeout": float(limit)})
        except openai.APIConnectionError as error:
            lost.append(error)
            raise
        reply["tokens_read"] += completion.usage.prompt_tokens
        reply["tokens_written"] += completion.usage.completion_tokens
        return completion

    def answer() -> None:
        try:
            in_folder = peer == "smolagents" and item["is_job"]
            text = smolagents_in_folder(script, url, item) if in_folder else script[peer](url, item)
            reply.update(answer=text or "", error=None)
        except Exception as error:
            reply["error"] = str(error)[:500]

    Completions.create = counted
    started = time.monotonic()
    (answering := threading.Thread(target=answer, daemon=True)).start()
    answering.join(float(limit))
    if lost and not isinstance(lost[0], openai.APITimeoutError):
        sys.exit(f"the model server is gone: {lost[0]}")
    print("\n" + json.dumps(reply | {"seconds": round(time.monotonic() - started, 1)}), file=sys.__stdout__, flush=True)
    # The agent's own threads may still be running its code.
    os._exit(0)


if __name__ == "__main__":
    main()
