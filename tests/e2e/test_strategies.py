"""Strategies, alternatives, drafts and estimates, on the real stack and a scripted model."""

import json

from planloop import Goal, Plan
from tests.support.running import step, until
from tests.support.terminal import Terminal


def script(model, otherwise=lambda _: "An answer.", **replies):
    """Each keyword is a property of the schema that the planner asks with, and lists the replies to that in turn."""
    remaining = {name: iter(listed) for name, listed in replies.items()}

    def reply(request):
        wanted = request.get("response_format", {}).get("json_schema", {}).get("schema", {}).get("properties", {})
        name = next((name for name in remaining if name in wanted), None)
        return json.dumps({name: next(remaining[name])}) if name else otherwise(request["messages"][-1]["content"])

    model.reply = reply


def action(tool, **args):
    return {"tool": tool, "args": args}


def test_react_at_a_terminal_asks_once_for_reading_and_again_before_it_writes(stack, model, tmp_path):
    (tmp_path / "a.md").write_text("See b.md")
    (tmp_path / "b.md").write_text("The code is 4711")
    reads = [action("read_file", path=path) for path in ("a.md", "b.md")]
    ending = [action("write_file", path="code.txt", text="4711"), action("finish", answer="It is 4711.")]
    script(model, action=[*reads, *ending])
    goal = "Follow a.md to the code, and save it to code.txt"
    with Terminal(stack, "run", goal, "--strategy", "react", "-w", ".", cwd=tmp_path) as terminal:
        terminal.expect("[r]eading")
        terminal.type("r")
        terminal.expect("Version 3 of the plan needs approval")
        terminal.expect("Go ahead?")
        terminal.type("y")
        terminal.expect("It is 4711.")
        assert terminal.finish() == 0
    assert (tmp_path / "code.txt").read_text().strip() == "4711"
    assert "{{step2}} = The code is 4711" in model.requests[2]["messages"][-1]["content"]


async def test_a_model_that_alternates_two_actions_is_stopped_with_the_reason(client, model):
    script(model, action=[action("ask", prompt="Guess"), action("compute", question="1+1")] * 9)
    task = await client.run(Goal(goal="Guess my number", strategy="react", autonomy=4))
    assert (task.error.code, len(task.steps)) == ("stalled", 3) and "repeats" in task.error.message


async def test_the_parts_of_a_goal_are_planned_side_by_side_and_merged(client, model, tmp_path):
    def otherwise(prompt):
        if "Goal: Describe" in prompt:
            return json.dumps({"steps": [step("a", "ask", prompt="{{goal}}")]})
        return f"[{prompt}]"

    script(model, otherwise, parts=[["Describe owls", "Describe larks", "Save it to birds.md"]])
    draft = await client.planning.decompose(Goal(goal="Compare owls and larks in birds.md. Save it."), tmp_path)
    assert (draft.status, [each.objective for each in draft.plan.steps[:2]]) == (
        "draft",
        ["Describe owls", "Describe larks"],
    )
    await client.resume(draft.id)
    await client.approve((await client.wait(draft.id)).requests[0])
    for request in (await until(client, draft.id, lambda task: len(task.requests) == 2)).requests:
        await client.approve(request)
    assert (await client.wait(draft.id)).status == "completed"
    assert all(f"[Describe {bird}]" in (tmp_path / "birds.md").read_text() for bird in ("owls", "larks"))
    assert (await client.planning.estimate(draft)).steps[0].runs >= 2


async def test_a_person_chooses_among_alternatives_from_a_table(client, stack, model, tmp_path):
    (tmp_path / "pets.csv").write_text("name,legs\ncat,4\nhen,2\n")
    query = [step("a", "query_table", path=["pets.csv"], question="{{goal}}")]
    script(model, steps=[query, [step("f", "read_file", path="pets.csv"), step("a", "ask", prompt="{{goal}} {{f}}")]])
    terms = ("--alternatives", 2, "--choose", "person", "--autonomy", 4, "--id", "voting")
    asked = stack.cli("run", "Which pet in pets.csv has most legs?", *terms, cwd=tmp_path)
    assert asked.returncode == 3 and "APPROVALS  RISK  STEPS" in asked.stderr and "Alternative " in asked.stderr
    assert stack.cli("approve", "voting", "--choice", 2).returncode == 0
    task = await client.wait("voting")
    assert (task.answer, task.chosen, task.steps[0].tool) == ("An answer.", 2, "read_file")


async def test_a_plan_is_made_estimated_and_validated_without_running(client, stack, model):
    script(model, steps=[[step("a", "ask", prompt="{{goal}}")]] * 2)
    await client.run("Greet me", yes=True)
    made = json.loads(stack.cli("plans", "create", "Greet Ada", "--constraint", "In French", "--json").stdout)
    (planned,) = made["plan"]["steps"]
    assert (made["status"], made["usage"]["steps"]) == ("draft", 0) and "In French" in planned["args"]["prompt"]
    assert planned["expected_seconds"] and planned["check"] and planned["on_error"] == "replan"
    estimate = await client.planning.estimate(await client.get(made["id"]))
    assert estimate.runs and estimate.tokens and estimate.money and estimate.seconds
    assert f"rests on: {estimate.runs}." in stack.cli("plans", "estimate", made["id"]).stdout

    plan = Plan(steps=[step("f", "read_file", path="gone.md"), step("a", "ask", {"engine": "qnn"}, prompt="{{f}}")])
    found = await client.planning.validate(Goal(goal="Try", plan=plan, budget={"steps": 1}))
    assert [problem.code for problem in found.problems] == ["no_model", "no_file", "budget_exceeded"]
    assert not (await client.planning.validate(Plan(steps=[step("a", "teleport")]))).feasible
    await client.cancel(made["id"])


def test_an_unknown_strategy_is_refused_with_the_list(stack):
    refused = stack.cli("run", "Greet me", "--strategy", "magic")
    assert refused.returncode == 2 and "'react'" in refused.stderr and "'least-to-most'" in refused.stderr
