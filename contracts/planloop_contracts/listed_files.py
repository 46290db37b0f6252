"""Asking for the content of listed files: a worker or a client asks the ledger, and the ledger asks their holder."""

from typing import Literal

from planloop_contracts.base import Id, Message, Problem
from planloop_contracts.endpoints import Endpoint
from planloop_contracts.files import Digest

HOLDERS = "planning.files"
Upload = Literal["all", "read", "none"]
"""Which of the files to upload now. With `read`, those that an executor in their home has read in place."""


def holder_subject(holder: str) -> str:
    return f"{HOLDERS}.{holder}"


class Stamps(Message):
    stamps: list[Digest]
    upload: Upload = "all"


class TaskStamps(Stamps):
    task_id: Id


class JobStamps(TaskStamps):
    token: str
    """The claim on the job that reads them."""


class Uploads(Message):
    """By stamp. A file that is in neither is on its way, and the asker asks again."""

    digests: dict[Digest, Digest] = {}
    problems: dict[Digest, Problem] = {}
    unanswered: bool = False
    """A holder did not answer."""


FETCH_FOR_JOB = Endpoint("worker.fetch", JobStamps, Uploads)
FETCH_FOR_TASK = Endpoint("record.fetch", TaskStamps, Uploads)
