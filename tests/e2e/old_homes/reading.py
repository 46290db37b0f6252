"""Everything that a home holds, as the public SDK gives it."""

from pydantic_core import to_jsonable_python

PROMPT = "ask"


async def read_home(client, task_ids):
    tasks = {}
    for task_id in task_ids:
        task = await client.get(task_id)
        results = {step.id: await client.result(task, step.id) for step in task.steps if step.result is not None}
        tasks[task_id] = {
            "task": task,
            "events": await client.events(task_id),
            "calls": await client.calls(task_id),
            "results": {step: [len(data), data[-200:].decode()] for step, data in results.items()},
        }
    progress = {"since", "last_task", "last_run", "last_error"}
    return to_jsonable_python(
        {
            "tasks": tasks,
            "plans": await client.plans.all(),
            "schedules": [each.model_dump(exclude=progress) for each in await client.plans.schedules()],
            "agents": await client.agents.all(),
            "teams": await client.agents.teams(),
            "memories": {each.id: each for each in await client.memory.all() if each.kind != "working"},
            "prompts": (await client.prompts.all(PROMPT))[1:],
            "tokens": {each.name: each for each in await client.tokens.all() if each.name != "owner"},
            "conversation": await client.conversations.get("chat"),
        }
    )
