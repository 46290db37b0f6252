"""How the ledger knows which executor asks, and for which job.

NATS does not tell a responder who sent a message. So an executor names its login and node in each subject, and NATS
lets it use no other's. A header carries the token of the claim that it works under.
"""

from typing import NamedTuple

from planloop_contracts.base import Message
from planloop_contracts.endpoints import Endpoint, Nothing

CLAIM_HEADER = "Planloop-Claim"
REQUESTS = "planning.executors"


class Sender(NamedTuple):
    login: str
    node: str

    def signed(self, subject: str) -> str:
        return f"{subject}.{self.login}.{self.node}"

    def owns(self, id_or_token: str) -> bool:
        """Whether this is the id of one of its login's processes, or one of their tokens."""
        return id_or_token.rpartition(".")[0] == self.login


class Streamed(Message):
    text: str


STREAM_TEXT = Endpoint("worker.stream", Streamed, Nothing)
"""Sent once, with no answer. The ledger passes it on to those who watch the claim's step."""
