"""Everyday jobs, generated from a seed, with computed answers."""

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
from bench.quality.jobs.office import casual, formal, sealed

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
    "jobs-office": formal.JOBS,
    "jobs-casual": casual.JOBS,
}
SEALED_SETS: dict[str, list[Callable[[Random], Job]]] = {"jobs-casual": sealed.JOBS}


def generate(make: Callable[[Random], Job], seed: int) -> Job:
    return make(Random(f"{seed} {make.__name__}"))
