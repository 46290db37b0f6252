"""Makes a small home with a release's own code, and keeps its backup and what that release read from it.

    mkdir /tmp/release && git archive 568973f | tar -x -C /tmp/release
    python tests/e2e/old_homes/make_home.py /tmp/release format-1

A new format gets a new archive. Never make an old one again with newer code.
"""

import asyncio
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

HERE, RELEASE, NAME = Path(__file__).parent, Path(sys.argv[1]).resolve(), sys.argv[2]
PACKAGES = [RELEASE, RELEASE / "client", RELEASE / "contracts", *RELEASE.glob("libs/*"), *RELEASE.glob("services/*")]
sys.path[:0] = map(str, PACKAGES)
os.environ |= {"PYTHONPATH": os.pathsep.join(map(str, PACKAGES)), "LOGNAME": "user", "PLANLOOP_DISCOVER_AT": "[]"}

from reading import PROMPT, read_home  # noqa: E402

from planloop import Agent, Goal, connect  # noqa: E402
from tests.support.learning import Project  # noqa: E402
from tests.support.running import eventually, goal_with, step  # noqa: E402
from tests.support.scripted_model import ScriptedModel  # noqa: E402
from tests.support.stack import Stack  # noqa: E402

ROOT = Path("/tmp/planloop-old-home")
"""The test puts a folder of its own in this one's place."""
FILES = {
    "notes.md": "Monday\n",
    "old.txt": "To be deleted\n",
    "inbox/café.txt": "To be moved\n",
    "stock.csv": "item,count\nbolt,4\nnut,6\n",
    "long.txt": "A NUL \0, a tab \t and a backslash \\N\n" * 3000,
}
LOCAL_TO_ITS_STACK = ("home/stack/", "home/token")


async def make_tasks(client, model, folder):
    project = Project(client, model)
    project.name = "shop"
    reading = [step("file", "read_file", path="memo.md"), step("answer", "ask", prompt="{{goal}} {{file}}")]
    planned = await project.run("Shorten memo.md", reading, files={"memo.md": "The shop opens at nine."})
    await client.rate(planned.id, False, "Say the hour in digits.")
    changes = (
        step("edit", "write_file", path="notes.md", text="Tuesday\n"),
        step("make", "write_file", path="out/new.txt", text="New\n"),
        step("remove", "delete_file", path="old.txt"),
        step("move", "move_file", path="inbox/café.txt", to="done/café.txt"),
    )
    counting = step("sum", "sql", query="SELECT sum(count) FROM t", path="stock.csv")
    each = {"for_each": ["a", "b"]}
    tasks = {
        "planned": planned,
        "written": await client.run(goal_with(*changes), folder),
        "unpulled": await client.run(goal_with(step("save", "write_file", path="kept.txt", text=FILES["long.txt"]))),
        "long": await client.run(goal_with(step("file", "read_file", path="long.txt")), folder),
        "items": await client.run(goal_with(step("say", "echo", each, text="{{item}}"))),
        "failed": await client.run(goal_with(step("file", "read_file", path="gone.txt"), budget={"replans": 0})),
        "agent": await client.run(
            goal_with(step("note", "write_file", path="_scratch/todo.txt", text="Order nuts"), agent="clerk")
        ),
        "chat": await client.run(goal_with(step("say", "echo", text="Hello"), conversation="chat")),
        "waiting": await client.run(
            goal_with(counting, step("save", "write_file", path="total.txt", text="{{sum}}"), autonomy=2), folder
        ),
    }
    later = step("answer", "ask", {"confirm": True}, prompt="Comment on {{file}}")
    paused = await client.run(goal_with(step("file", "read_file", path="stock.csv"), later, autonomy=3), folder)
    tasks["paused"] = await client.pause(paused.id)
    for task in tasks.values():
        if task.status.ended:
            await eventually(lambda task=task: project._evaluated(task.id))
    return {name: task.id for name, task in tasks.items()}


async def fill(home, model, folder):
    async with connect(home) as client:
        await client.agents.create(Agent(name="clerk", persona="Keeps the stock."))
        await client.agents.put_team("office", ["clerk"])
        await client.tokens.create("wallboard", "viewer")
        await client.plans.save("greet", goal_with(step("say", "echo", text="Hi")).plan)
        greeting = goal_with(step("say", "echo", text="Hello, {{inputs.name}}"), inputs={"name": "you"}).plan
        await client.plans.save("greet", greeting, inputs={"name": "you"})
        await client.plans.approve("greet", 2)
        await client.plans.schedule("greet", "0 3 29 2 *", "Europe/Oslo", folder)
        names = await make_tasks(client, model, folder)
        names["saved"] = (await client.run(Goal(goal="Greet", plan="greet"))).id
        packaged = (await client.prompts.get(PROMPT)).content
        await client.prompts.propose(PROMPT, f"# Checked by the shop.\n{packaged}", "Adds a comment.")
        await client.prompts.promote(PROMPT, project="shop")
        while not (await client.prompts.all(PROMPT))[-1].in_force:
            await asyncio.sleep(1)
        await asyncio.sleep(3)
        return names, await read_home(client, names.values())


def main():
    (folder := ROOT / "folder").mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with ScriptedModel(lambda _: "A reply.") as model:
        executors = [{"backend": "openai", "url": model.url}]
        config = {"node": "laptop", "executors": executors, "audit_cron": "off", "legacy_encoding": "cp1252"}
        with Stack(ROOT / "home", config) as stack:
            names, stored = asyncio.run(asyncio.wait_for(fill(stack.home, model, folder), 120))
            stack.cli("secrets", "set", "shop_key", input="not-a-real-secret")
            stack.cli("backup", ROOT / "all.zip").check_returncode()
    with zipfile.ZipFile(ROOT / "all.zip") as whole, zipfile.ZipFile(HERE / f"{NAME}.zip", "w") as kept:
        for name in whole.namelist():
            if not name.startswith(LOCAL_TO_ITS_STACK):
                kept.writestr(name, whole.read(name), zipfile.ZIP_DEFLATED, 9)
        now = {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}
        expected = {"root": str(ROOT), "before": FILES, "after": now, "names": names, "stored": stored}
        kept.writestr("expected.json", json.dumps(expected), zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    try:
        main()
    finally:
        shutil.rmtree(ROOT)
