"""Everyday jobs on inputs too big for a prompt, generated from a seed, with computed answers."""

from collections.abc import Callable
from random import Random

from bench.quality.jobs import (
    crowded_folder,
    languages,
    large_tables,
    lists,
    logs,
    many_files,
    nested_json,
    notes,
    related_tables,
)
from bench.quality.jobs.job import Job

SETS: dict[str, list[Callable[[Random], Job]]] = {
    "jobs-large-tables": large_tables.JOBS,
    "jobs-related-tables": related_tables.JOBS,
    "jobs-many-files": many_files.JOBS,
    "jobs-logs": logs.JOBS,
    "jobs-nested-json": nested_json.JOBS,
    "jobs-lists": lists.JOBS,
    "jobs-notes": notes.JOBS,
    "jobs-languages": languages.JOBS,
    "jobs-crowded-folder": crowded_folder.JOBS,
}


def generate(make: Callable[[Random], Job], seed: int) -> Job:
    return make(Random(f"{seed} {make.__name__}"))
