"""Runs a goal from Python, and gets the answer back as a pydantic model."""

import asyncio
from pathlib import Path

from pydantic import BaseModel

import planloop


class BestRegion(BaseModel):
    region: str
    revenue: float


async def main():
    goal = planloop.Goal(goal="Which region had the highest revenue, and how much?", output_schema=BestRegion)
    async with planloop.connect(say=print) as client:
        task = await client.run(goal, workspace=Path(__file__).parent / "sales", yes=True)
    print(repr(task.output_as(BestRegion)) if task.status == "completed" else task.error or task.blocker)


asyncio.run(main())
