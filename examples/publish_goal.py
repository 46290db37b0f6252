"""Publishes a goal with plain nats-py, and prints its facts until it ends.

planloop up --detach
python examples/publish_goal.py NATS_URL    # nats_url from `planloop status --json`

The goal asks for autonomy 4, so a publisher's login needs to have been made with `--any-autonomy`.
"""

import asyncio
import json
import ssl
import sys
import uuid
from urllib.parse import parse_qsl

import nats

ENDINGS = {"planning.plan_completed", "planning.task_failed", "planning.task_cancelled", "planning.goal_rejected"}
PLAN = {
    "steps": [
        {"id": "total", "tool": "sql", "args": {"path": "orders.csv", "query": "SELECT sum(amount) FROM t"}},
        {"id": "say", "tool": "echo", "args": {"text": "The orders come to {{total}}."}},
    ]
}


async def main(url):
    # The address of a stack that listens for other machines names its certificate authority.
    server, _, query = url.partition("?")
    tls = ssl.create_default_context(cafile=dict(parse_qsl(query))["ca"]) if query else None
    connection = await nats.connect(server, tls=tls)
    reply_to = f"planning.reply.{uuid.uuid4().hex}"
    facts = await connection.subscribe(reply_to)
    goal = {
        "goal": "Add up the orders",
        "files": {"orders.csv": "order,amount\n1,19.5\n2,22.5\n"},
        "plan": PLAN,  # Leave this out, and the planner writes one.
        "autonomy": 4,
        "reply_to": reply_to,
    }
    await connection.jetstream().publish("planning.goal_submitted", json.dumps(goal).encode())
    async for message in facts.messages:
        fact = json.loads(message.data)
        print(fact["sequence"], fact["type"])
        if fact["type"] in ENDINGS:
            print(fact["data"].get("answer") or fact["data"].get("error"))
            break
    await connection.close()


asyncio.run(main(sys.argv[1])) if sys.argv[1:] else sys.exit(__doc__)
