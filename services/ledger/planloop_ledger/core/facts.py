"""A fact on its way to the store. Building and dumping a `Fact` for each would be a tenth of the ledger's work."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from pydantic_core import to_json

from planloop_contracts.events import Event, Fact

_ALWAYS = ("specversion", "source", "datacontenttype", "schemaversion")
_HEAD = to_json({name: Fact.model_fields[name].default for name in _ALWAYS}).decode().removesuffix("}")


@dataclass(slots=True)
class NewFact:
    id: str
    subject: str
    traceparent: str
    """These three hold only letters, digits, `_` and `-`, so JSON takes them as they are."""
    time: datetime
    sequence: int
    data: Event
    cause: str | None = None

    def as_json(self) -> str:
        """What `Fact` reads."""
        event = self.data
        return (
            f'{_HEAD},"id":"{self.id}","type":"{event.TYPE}","subject":"{self.subject}","time":{_written(self.time)},'
            f'"sequence":{self.sequence},"traceparent":"{self.traceparent}",'
            f'"cause":{"null" if self.cause is None else json.dumps(self.cause)},'
            f'"data":{event.__pydantic_serializer__.to_json(event).decode()}}}'
        )


@lru_cache(maxsize=1)
def _written(time: datetime) -> str:
    """All the facts of one commit have the same time."""
    return to_json(time).decode()
