"""Helpers for tests of memory and audits."""

import json
from uuid import uuid4

from planloop import Goal
from tests.support.planning import last_result
from tests.support.running import eventually
from tests.support.scripted_model import wanted_fields


class Project:
    """A fresh project that has memory, on a model that answers the planner with `plans` in turn."""

    def __init__(self, client, model):
        self.name = f"remembering-{uuid4().hex[:8]}"
        self.client, self.model = client, model
        self.plans, self.answer = [], lambda _: "An answer."
        self.correction = {"answer": "", "rule": ""}
        """How the model splits a person's correction."""
        self.restate = lambda _: {"clear": True}
        """The model's reply on a follow-up, from the prompt."""
        self.parts = []
        """What a coordinator hands out."""
        self.planning, self.asked, self.advising = [], [], []
        """The last message of each call that the latest run made."""
        model.reply = self._reply

    async def run(self, goal, *plans, **fields):
        """Returns once reflection has evaluated the task."""
        self.plans = list(plans)
        self.planning, self.asked, self.advising = [], [], []
        task = await self.client.run(Goal(goal=goal, project=self.name, **{"autonomy": 4, **fields}))
        if task.status.ended:
            await eventually(lambda: self._evaluated(task.id))
        return task

    async def memories(self, kind=None):
        return await self.client.memory.all(self.name, kind)

    async def _evaluated(self, task_id):
        return any(fact.type == "reflection.evaluation_ended" for fact in await self.client.events(task_id))

    def _reply(self, request):
        wanted = wanted_fields(request)
        question = request["messages"][-1]["content"]
        if "steps" in wanted:
            self.planning.append(question)
            return json.dumps({"steps": self.plans.pop(0) if len(self.plans) > 1 else self.plans[0]})
        if "request" in wanted:
            return json.dumps(self.restate(question))
        if "parts" in wanted:
            return json.dumps({"wanted": [{"tell": "the answer"}], "parts": self.parts})
        if "rule" in wanted:
            return json.dumps(self.correction)
        if "answer" in wanted:
            return json.dumps(last_result(request))
        if "advice" in wanted:
            self.advising.append(question)
            return '{"advice": "Ask the model instead."}'
        self.asked.append(question)
        return self.answer(request)
