"""Strategies, alternatives, drafts and estimates, on the real stack and a scripted model."""

import json

from planloop import Goal, Plan
from tests.support.planning import planner
from tests.support.running import step
from tests.support.scripted_model import wanted_fields

ASK = [step("a", "ask", prompt="{{goal}}")]


async def test_react_takes_one_step_a_turn_and_one_approval_covers_them(client, model, tmp_path):
    (tmp_path / "a.md").write_text("See b.md")
    (tmp_path / "b.md").write_text("The code is 4711")
    first, second = ([step(name, "read_file", path=f"{name}.md")] for name in "ab")
    model.reply = planner(first, {"more": "read b.md"}, second, {"answer": "It is 4711."})
    task = await client.run(Goal(goal="Follow a.md to the code", strategy="react"), tmp_path)
    await client.approve(task.requests[0])
    task = await client.wait(task.id)
    assert (task.answer, task.strategy, task.plan_version) == ("It is 4711.", "react", 2)


async def test_the_parts_of_a_goal_are_planned_side_by_side_and_then_combined(client, model, tmp_path):
    def reply(request):
        wanted, prompt = wanted_fields(request), request["messages"][-1]["content"]
        if "parts" in wanted:
            return json.dumps({"wanted": [{"make": "birds.md"}], "parts": ["Describe owls", "Describe larks"]})
        if "steps" in wanted:
            saving = step("save", "write_file", path="birds.md", text="{{part1}} {{part2}}")
            return json.dumps({"steps": ASK if "Goal: Describe" in prompt else [saving]})
        return '{"answer": "It is in birds.md."}' if "answer" in wanted else f"[{prompt}]"

    model.reply = reply
    draft = await client.planning.decompose(Goal(goal="Compare owls and larks in birds.md", autonomy=3), tmp_path)
    objectives = [each.objective for each in draft.plan.steps]
    assert (draft.status, objectives) == ("draft", ["Describe owls", "Describe larks"])
    await client.resume(draft.id)
    assert (await client.wait(draft.id)).outcome == "done"
    assert all(f"[Describe {bird}]" in (tmp_path / "birds.md").read_text() for bird in ("owls", "larks"))
    assert (await client.planning.estimate(draft)).steps[0].runs >= 2


async def test_a_person_chooses_among_alternatives_from_a_table(client, stack, model, tmp_path):
    (tmp_path / "pets.csv").write_text("name,legs\ncat,4\nhen,2\n")
    query = [step("a", "query_table", path=["pets.csv"], question="{{goal}}")]
    model.reply = planner(query, [step("f", "read_file", path="pets.csv"), step("a", "ask", prompt="{{goal}} {{f}}")])
    terms = ("--alternatives", 2, "--choose", "person", "--autonomy", 4, "--id", "voting")
    asked = stack.cli("run", "Which pet in pets.csv has most legs?", *terms, cwd=tmp_path)
    assert asked.returncode == 3 and "APPROVALS  RISK  STEPS" in asked.stderr and "Alternative " in asked.stderr
    assert stack.cli("approve", "voting", "--choice", 2).returncode == 0
    task = await client.wait("voting")
    assert (task.answer, task.chosen, task.steps[0].tool) == ("An answer.", 2, "read_file")


async def test_a_plan_is_made_estimated_and_validated_without_running(client, stack, model):
    model.reply = planner(ASK, ASK)
    await client.run("Greet me", yes=True)
    made = json.loads(stack.cli("plans", "create", "Greet Ada", "--constraint", "In French", "--json").stdout)
    (planned,) = made["plan"]["steps"]
    assert (made["status"], made["usage"]["steps"]) == ("draft", 0) and "In French" in planned["args"]["prompt"]
    assert planned["expected_seconds"] and planned["on_error"] == "replan"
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
