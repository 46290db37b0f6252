"""Everyday jobs on inputs too big for a prompt, generated from a seed, with computed answers.

for job in jobs("tuning", seed=1):
    job.fill(folder)
    right = job.grade(answer_to(job.goal, folder), folder)
"""

from collections.abc import Callable
from random import Random

import everyday_crowded
import everyday_further
import everyday_later
import everyday_mixed
import everyday_tables
import everyday_texts
import everyday_unseen
from everyday_job import Job

SETS: dict[str, list[Callable[[Random], Job]]] = {
    "tuning": [*everyday_tables.JOBS, *everyday_texts.JOBS, *everyday_mixed.JOBS],
    "unseen": everyday_unseen.JOBS,
    "later": everyday_later.JOBS,
    "further": everyday_further.JOBS,
    "crowded": everyday_crowded.JOBS,
}
"""The tools and prompts were worked on with the jobs of `tuning` in view. The others were written afterwards."""


def jobs(name: str, seed: int) -> list[Job]:
    return [make(Random(f"{seed} {make.__name__}")) for make in SETS[name]]
