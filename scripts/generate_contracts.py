"""Writes contracts/generated from the message types. A test fails when the two differ."""

import json
from pathlib import Path
from typing import Any, Literal

from faststream.nats import NatsBroker
from faststream.specification import AsyncAPI
from pydantic import BaseModel, create_model

from planloop_contracts import subjects
from planloop_contracts.events import EVENT_TYPES, Event, Fact
from planloop_contracts.goal import Goal
from planloop_contracts.plan import Plan
from planloop_contracts.task import Task

FOLDER = Path(__file__).resolve().parent.parent / "contracts" / "generated"


def fact_model(event: type[Event]) -> type[BaseModel]:
    envelope: dict[str, Any] = {name: (field.annotation, ...) for name, field in Fact.model_fields.items()}
    envelope |= {"type": (Literal[event.TYPE], ...), "data": (event, ...)}
    return create_model(f"{event.__name__}Fact", __doc__=event.__doc__, **envelope)


def documents() -> dict[str, str]:
    facts = {subject: fact_model(event) for subject, event in EVENT_TYPES.items() if event.PUBLIC}
    broker = NatsBroker()

    @broker.subscriber(subjects.GOAL_SUBMITTED, title=subjects.GOAL_SUBMITTED)
    async def submit(goal: Goal) -> None:
        """A goal, alone or as a CloudEvent's data."""

    for subject, model in facts.items():
        broker.publisher(subject, schema=model, title=subject, description=model.__doc__)
    specification = AsyncAPI(broker, title="planloop", version="1").to_specification().to_jsonable()
    schemas = {"goal": Goal, "plan": Plan, "task": Task} | facts
    generated = {"asyncapi.json": specification} | {
        f"{name}.schema.json": model.model_json_schema() for name, model in schemas.items()
    }
    return {name: json.dumps(document, indent=1, sort_keys=True) + "\n" for name, document in generated.items()}


if __name__ == "__main__":
    for stale in FOLDER.glob("*.json"):
        stale.unlink()
    for name, text in documents().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
