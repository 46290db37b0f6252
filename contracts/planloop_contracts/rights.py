"""What each role may send and hear on NATS. The server enforces it."""

from typing import Literal

from planloop_contracts import subjects
from planloop_contracts.improvement import AUDIT_REQUESTED
from planloop_contracts.listed_files import holder_subject

Role = Literal["ledger", "planner", "executor", "reflection", "operator", "publisher"]


def _ledger(*names: str) -> list[str]:
    return [f"planning.ledger.{name}" for name in names]


def _pulls_from(stream: str) -> list[str]:
    calls = ("CONSUMER.CREATE", "CONSUMER.DURABLE.CREATE", "CONSUMER.MSG.NEXT")
    return [*(f"$JS.API.{call}.{stream}.>" for call in calls), f"$JS.ACK.{stream}.>"]


_MEMBER = [
    subjects.HEARTBEAT,
    subjects.ROLL_CALL,
    f"{subjects.TRANSIT}.>",
    f"$JS.API.STREAM.MSG.GET.{subjects.TRANSIT_STREAM}",
    f"$JS.API.STREAM.PURGE.{subjects.TRANSIT_STREAM}",
]
_WORKER = [
    *_MEMBER,
    *_pulls_from(subjects.WORK_STREAM),
    *_ledger("worker.>", "record.find", "record.get_pieces", "query.outcomes"),
    "planning.infer.>",
]
_SENDS: dict[Role, list[str]] = {
    "ledger": [">"],
    "planner": [*_WORKER, *_ledger("query.history", "query.facts"), subjects.folder_previews("*")],
    "executor": [
        *_WORKER,
        *_ledger("record.missing_blobs", "record.put_pieces"),
        *_ledger("query.task", "query.facts", "query.registry", "query.tools"),
        "planning.live.>",
        f"{subjects.REPLIES}.>",
    ],
    "reflection": [*_WORKER, *_ledger("query.>", "record.>", "command.replay", "command.cancel", "command.delete")],
    "operator": [
        *_MEMBER,
        *_pulls_from(subjects.FACTS_STREAM),
        *_ledger("command.>", "query.>", "record.>"),
        subjects.GOAL_SUBMITTED,
        AUDIT_REQUESTED,
        f"{subjects.REPLIES}.>",
    ],
    "publisher": [subjects.GOAL_SUBMITTED],
}
_WORKERS_HEAR = ["planning.fleet.>", subjects.CANCEL]
_HEARS: dict[Role, list[str]] = {
    "ledger": [">"],
    "planner": _WORKERS_HEAR,
    "executor": [*_WORKERS_HEAR, "planning.infer.*.*", subjects.folder_previews("*")],
    "reflection": _WORKERS_HEAR,
    "operator": [
        *("planning.*", "reflection.*", "planning.reply.>", "planning.fleet.>", "planning.live.>"),
        holder_subject("*"),
    ],
    # Other people's NATS clients await their acknowledgements there. None of ours does.
    "publisher": ["planning.reply.>", "_INBOX.>"],
}


def role_of(service: str) -> Role:
    own: dict[str, Role] = {role: role for role in ("ledger", "planner", "executor", "reflection")}
    return own.get(service.partition("-")[0], "operator")


def permissions(user: str, role: Role, is_token: bool = False, node: str | None = None) -> dict[str, list[str]]:
    """As nats-server's configuration takes them. A join token can only ask for a login."""
    sends, hears = ([subjects.admission(user)], []) if is_token else (_SENDS[role], _HEARS[role])
    return {"publish": sends, "subscribe": [*hears, f"{subjects.replies_to(user)}.>"]}
