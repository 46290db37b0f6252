"""How a model's threads wait for each other."""

import os


def shorten_spinning() -> None:
    """Call before llama_cpp is imported.

    By default a thread that waits for another spins for many milliseconds. While a step or another service takes a
    core, the spinning thread keeps the one that it waits for from running, and generation all but stops.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
