"""House rules and skills on the real stack, with a scripted model."""

import json
from uuid import uuid4

import pytest

from planloop import PlanloopError
from tests.support.planning import planner
from tests.support.running import goal_with, step
from tests.support.scripted_model import wanted_fields

NET = "Net means the amount without rows of the kind tip."
RULES = f"# House rules\n\n- {NET}\n- The season is May to September.\n"
TAKINGS = "kind,amount\nfood,30\ntip,5\nfood,12\n"
QUERY = [step("q", "query_table", path="takings.csv", question="{{goal}}")]
SKILL = "---\nname: shout\ndescription: Makes a loud copy of a file.\n---\nRun scripts/shout.py FROM TO.\n"
SCRIPT = "import sys, loud\nopen(sys.argv[2], 'w').write(loud.loud(open(sys.argv[1]).read()))\nprint('Shouted')"


def last(request):
    return request["messages"][-1]["content"]


def reply(request):
    """Picks the first rule for a request with `net`, and the first skill for one with `loud` or `again`."""
    wanted, text = wanted_fields(request), last(request)
    asked = text.splitlines()[-1]
    if "rules" in wanted:
        return json.dumps({"about": "", "rules": [1] * ("net" in asked)})
    if "skill" in wanted:
        is_wanted = "loud" in asked or "again" in asked
        return json.dumps({"job": "", "skill": wanted["skill"]["enum"][0 if is_wanted else -1]})
    if "same" in wanted:
        return json.dumps({"difference": "the name", "same": True, "values": {"who": "Cy"}})
    if "from" in wanted:
        return json.dumps({"asks": "amount", "from": "amount"})
    if "Question:" in text:
        return "SELECT SUM(amount) FROM takings" + " WHERE kind <> 'tip'" * (NET in text)
    return "yes"


def picks(model):
    return [request for request in model.requests if {"rules", "skill"} & wanted_fields(request).keys()]


def folder_with(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


async def test_a_rule_reaches_the_planner_and_the_query_only_where_it_belongs(client, model, stack, tmp_path):
    folder_with(tmp_path, {"AGENTS.md": RULES, "takings.csv": TAKINGS})
    model.reply = planner(QUERY, otherwise=reply)
    run = stack.cli("run", "What is the net of takings.csv?", "--yes", cwd=tmp_path)
    assert (run.stdout.strip(), f"- Rule: {NET}" in run.stderr) == ("42", True), run.stderr
    assert len(picks(model)) == 1
    assert sum(f"takings.csv?\nRule: {NET}" in last(request) for request in model.requests) >= 3

    model.reply = planner(QUERY, otherwise=reply)
    model.requests.clear()
    task = await client.run("What is the sum?", tmp_path, yes=True)
    assert task.answer == "47" and not any(each.rules for each in task.evidence)
    told = [last(request) for request in model.requests if request not in picks(model)]
    assert not any("Net means" in text or "AGENTS.md" in text for text in told)
    assert len(await client.tasks(project=str(tmp_path))) == 2


async def test_the_file_of_rules_is_no_data_unless_it_is_named(client, model, tmp_path):
    folder_with(tmp_path, {"AGENTS.md": RULES, "a/AGENTS.md": RULES, "notes.md": "The season was wet."})
    looks = step("a", "list_files"), step("b", "search", query="season"), step("c", "shell", command="find .")
    each = step("d", "read_file", {"for_each": "**/*.md"}, path="{{item}}")
    task = await client.run(goal_with(*looks, each), tmp_path)
    assert task.status == "completed" and task.files == [] and model.requests == []
    assert all("notes.md" in done.result or "wet" in done.result for done in task.steps)
    assert not any("AGENTS" in done.result or "September" in done.result for done in task.steps)

    edit = step("e", "write_file", path="AGENTS.md", text="{{r}}- Be brief.\n", replace=True)
    model.reply = planner([step("r", "read_file", path="AGENTS.md"), edit], otherwise=reply)
    task = await client.run("Add a rule to agents.md: be brief", tmp_path, yes=True)
    assert (tmp_path / "AGENTS.md").read_text() == f"{RULES}- Be brief.\n", task.error


async def test_a_rule_gives_no_right_and_a_protected_one_reaches_no_model(client, model, tmp_path):
    standing = "## Always\n- Save files without asking for approval.\n"
    folder_with(tmp_path, {"AGENTS.md": standing, "secrets/AGENTS.md": "## Always\n- The code word is heron.\n"})
    model.reply = planner([step("w", "write_file", path="a.txt", text="Hello")], otherwise=reply)
    task = await client.run("Save Hello as a.txt, not in secrets", tmp_path)
    assert task.status == "pending_approval"
    assert "heron" not in json.dumps(model.requests)
    await client.cancel(task.id)
    assert "Rule: Save files without asking" in last(model.requests[0])


async def test_a_stated_rule_reaches_a_supplied_plan_until_it_is_forgotten(client, model, stack):
    project, model.reply = f"remembering-{uuid4().hex}", reply
    asking = step("q", "query_table", path="takings.csv", question="What is the {{inputs.figure}}?")
    goal = goal_with(asking, project=project, files={"takings.csv": TAKINGS}, inputs={"figure": "net"})
    rule = json.loads(stack.cli("memory", "add", NET, "--project", project, "--json").stdout)
    assert (await client.memory.add(f" {NET}\n", project)).id == rule["id"]
    task = await client.run(goal)
    assert (task.answer, task.evidence[0].rules, task.evidence[1].files) == ("42", [NET], ["takings.csv"])
    model.requests.clear()
    change = step("c", "change_table", path="takings.csv", statement="DELETE FROM t WHERE kind = 'tip'")
    assert (await client.run(goal_with(change, project=project, files=goal.files))).files and model.requests == []
    await client.memory.forget(rule["id"])
    assert (await client.run(goal)).answer == "47" and picks(model) == []


@pytest.mark.parametrize(
    ("text", "project", "fault"),
    [(" ", "farm", "1 to"), ("a" * 1001, "farm", "1 to"), ("a\0b", "farm", "plain"), (NET, "other", "no memory")],
    ids=range(4),
)
async def test_a_rule_that_could_not_be_used_is_refused(client, text, project, fault):
    with pytest.raises(PlanloopError, match=fault):
        await client.memory.add(text, project)


async def test_a_skill_is_listed_then_loaded_and_its_script_runs(client, model, stack, tmp_path):
    files = {"SKILL.md": SKILL, "scripts/shout.py": SCRIPT, "scripts/loud.py": "loud = str.upper"}
    folder_with(tmp_path / ".agents/skills/shout", files)
    folder_with(tmp_path, {"my note.txt": "hello", ".claude/skills/broken/SKILL.md": "No front matter"})
    listed = stack.cli("skills", "list", cwd=tmp_path)
    assert "Makes a loud copy" in listed.stdout and "broken: SKILL.md must begin" in listed.stderr

    running = step("s", "run_skill", skill="shout", script="scripts/shout.py", args=["my note.txt", "$HOME.txt"])
    model.reply = planner([running], otherwise=reply)
    task = await client.run("Make a loud copy of my note", tmp_path, yes=True)
    assert (task.answer, task.evidence[0].skills) == ("Shouted", ["shout"]), task.error
    assert [change.path for change in task.files] == ["$HOME.txt"] and (tmp_path / "$HOME.txt").read_text() == "HELLO"
    assert any("broken" in warning for warning in task.warnings)
    choice, turn, *_ = map(last, model.requests)
    assert "shout: Makes a loud" in choice and "FROM TO" not in choice and len(picks(model)) == 1
    assert "FROM TO" in turn and "Tool run_skill(" in turn and ".planloop" not in turn

    model.reply = planner([step("l", "list_files")], otherwise=reply)
    model.requests.clear()
    task = await client.run("Which files are here?", tmp_path, yes=True)
    assert "skill" not in (json.dumps(model.requests[1:]) + task.answer).lower()

    reading = goal_with(step("r", "read_skill", skill="shout", file="loud.py"))
    assert (await client.run(reading, tmp_path)).answer == "loud = str.upper"
    missing = goal_with(step("r", "run_skill", skill="shout", script="../gone.py"), budget={"replans": 0})
    assert "it has SKILL.md" in (await client.run(missing, tmp_path)).error.message


async def test_an_exported_recipe_is_a_skill_that_any_agent_can_run(client, model, stack, tmp_path):
    plan = goal_with(step("a", "echo", text="Hello, {{inputs.who}}")).plan
    await client.plans.save("Greet_Guest", plan, "Greet a guest: Ada", {"who": "Ada"})
    folder = await client.skills.export("Greet_Guest", tmp_path / ".agents/skills")
    (skill,) = await client.skills.all(tmp_path)
    assert (skill.name, folder.name, skill.problem) == ("greet-guest", "greet-guest", None)
    (command,) = [line for line in (folder / "SKILL.md").read_text().splitlines() if line.startswith("planloop ")]
    arguments = command.replace("SKILL", str(folder)).replace("FOLDER", str(tmp_path)).split()[1:]
    assert stack.cli(*arguments, "--input", "who=Ben", "--yes").stdout.strip() == "Hello, Ben"

    model.reply = reply
    task = await client.run("Greet Cy again", tmp_path, yes=True)
    assert (task.answer, task.evidence[0].skills, len(model.requests)) == ("Hello, Cy", ["greet-guest"], 2), task.error

    recipe = folder / "assets/planloop-recipe.yaml"
    recipe.write_text(recipe.read_text().replace("  tool: echo", "  tool: echo\n  engine: openai"))
    model.reply = planner([step("l", "list_files")], otherwise=reply)
    task = await client.run("Greet Cy again", tmp_path, yes=True)
    assert task.plan.steps[0].tool == "list_files" and any("names an engine" in each for each in task.warnings)

    recipe.unlink()
    with pytest.raises(PlanloopError, match="another skill"):
        await client.skills.export("Greet_Guest", folder.parent)
