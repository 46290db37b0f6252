"""A goal that uses a real MCP server: `python run.py "Lend Persuasion to Ada"`.

First name the server in the home's config.yaml, and run `planloop down`:

    mcp_servers:
      library: {command: /path/to/.venv/bin/python, args: [/path/to/server.py], harmless: [look_up]}
"""

import asyncio
import sys

import planloop


async def main(goal: str) -> None:
    async with planloop.connect() as client:
        task = await client.run(goal)
        while task.requests:
            for concern in task.requests[0].concerns:
                print(f"Approving step {concern.step_id}: {concern.message}")
            await client.approve(task.requests[0])
            task = await client.wait(task.id)
        print(task.answer or task.error)


asyncio.run(main(sys.argv[1]))
