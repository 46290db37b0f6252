"""Tasks saved as recipes, run again, stopped, repaired and offered."""

import json

import pytest

from planloop import Goal, PlanloopError
from planloop_runtime.documents import as_yaml
from tests.support.recipes import teacher
from tests.support.running import goal_with, step

SALES = "region,item,amount\nNorth,tea,5\nSouth,tea,7\nNorth,jam,2\nSouth,jam,9\n"
BY_ITEM = "SELECT item, sum(amount) AS total FROM sales WHERE region = 'North' GROUP BY 1 ORDER BY 1"


@pytest.fixture
def teach(client, model, tmp_path):
    """Runs a goal on the sales with these turns, and saves it under the test's name."""

    async def run(goal, *turns, sql=None, **options):
        (tmp_path / "sales.csv").write_text(SALES)
        model.reply = teacher(*turns, sql=sql)
        task = await client.run(Goal(goal=goal, project=str(tmp_path)), tmp_path, yes=True)
        assert task.outcome == "done", task.error
        return task, await client.plans.save_from(tmp_path.name, task.id, **options)

    return run


@pytest.fixture
def again(client, tmp_path):
    """Runs the test's recipe, on these sales if it is given any."""

    async def run(sales=None, **inputs):
        if sales:
            (tmp_path / "sales.csv").write_text(sales)
        task = await client.run(Goal(goal="Again", plan=tmp_path.name, inputs=inputs, autonomy=4), tmp_path)
        assert await client.calls(task.id) == []
        return task

    return run


async def test_a_recipe_repeats_its_task_follows_its_inputs_stops_and_is_repaired(
    client, stack, model, tmp_path, teach, again
):
    turn = [
        step("q", "query_table", path="sales.csv", question="total by item for North"),
        step("s", "save_table", path="items.csv", table="{{q}}"),
    ]
    goal = "Save North's total by item from sales.csv to items.csv"
    task, saved = await teach(goal, turn, sql={"total by item": BY_ITEM})
    assert saved.inputs == {"file": "sales.csv", "output": "items.csv", "region": "North"}
    assert (saved.model_steps, saved.notes) == ([], [])
    kept = await client.plans.save_from("asking", task.id, questions=True)
    assert (kept.model_steps, kept.plan.steps[0].tool) == (["q"], "query_table")
    assert (await client.plans.save_from("asking", task.id, {"measure": "total by item"})).model_steps == ["q"]
    south = await client.plans.save_from("asking", task.id, {"region": "South"})
    assert (south.goal, south.plan.goal, south.project) == (*[goal.replace("North", "South")] * 2, None)
    assert (await client.plans.save("asking", saved.plan, project=saved.project)).project
    assert (await client.plans.save("asking", saved.plan)).project
    assert (await client.plans.save("asking", south.plan.model_copy(update={"goal": goal}))).project is None
    await client.plans.delete("asking")

    (tmp_path / "week 2.csv").write_text(SALES.replace("South", "O'Hare"))
    assert (await again(file="week 2.csv", region="O'Hare")).outcome == "done"
    assert (written := (tmp_path / "items.csv").read_text()) == "item,total\njam,9\ntea,7\n"
    with pytest.raises(PlanloopError, match="no input regoin"):
        await again(regoin="South")

    stopped = await again(SALES.replace("region", "area").replace("North", "N"))
    assert stopped.error.code == "data_changed" and "no column region" in stopped.error.message
    model.reply = teacher(sql={"total by item": BY_ITEM.replace("region = 'North'", "area = 'N'")})
    (file := tmp_path / "recipe.yaml").write_text(as_yaml(saved.plan.as_written()))
    await client.plans.propose_repair(stopped.id)
    assert (await client.plans.get(saved.name)).version == 1
    model.reply = teacher()
    done = stack.cli("plans", "repair", stopped.id, "--file", file, "--yes")
    assert done.returncode == 0 and "+" in done.stderr and "area = " in file.read_text(), done.stderr
    assert (tmp_path / "items.csv").read_text() == written
    assert (await client.plans.get(saved.name)).inputs == saved.inputs | {"region": "N"}
    assert (await again()).outcome == "done" and (tmp_path / "items.csv").read_text() == "item,total\njam,2\ntea,5\n"


async def test_a_later_turn_follows_what_an_earlier_one_found_and_the_recipe_is_offered(
    client, model, tmp_path, teach, again
):
    queries = {
        "top region": "SELECT region, sum(amount) AS total FROM sales GROUP BY 1 ORDER BY 2 DESC LIMIT 1",
        "tea sold in": "SELECT sum(amount) FROM sales WHERE region = 'South' AND item = 'tea'",
    }
    _, saved = await teach(
        "Which region sold most, and how much tea did it sell?",
        [
            step("bad", "read_file", path="sales.csv"),
            step("top", "query_table", path="sales.csv", question="top region"),
        ],
        {"more": "the tea"},
        [step("tea", "query_table", path="sales.csv", question="tea sold in South")],
        {"answer": "South, which sold 7 of tea."},
        sql=queries,
    )
    assert saved.inputs == {"file": "sales.csv", "item": "tea"}
    answer = "top region\nregion: North, total: 25\n\n{} sold in North\n{}"
    assert (await again(SALES.replace("jam,2", "jam,20"))).answer == answer.format("tea", 5)

    model.reply = teacher(same={"same": True, "values": {"file": "sales.csv", "item": "jam"}})
    goal = Goal(goal="Which region sold the most, and how much jam did it sell?", project=str(tmp_path))
    task = await client.run(goal, tmp_path)
    assert (task.status, task.strategy, task.inputs["item"]) == ("pending_approval", f"recipe {saved.name}", "jam")
    await client.approve(task.requests[0])
    assert (await client.wait(task.id)).answer == answer.format("jam", 20)
    assert len(await client.calls(task.id)) == 1


async def test_a_change_and_a_tidying_run_again_without_a_model(tmp_path, teach, again):
    (tmp_path / "a.log").write_text("a")
    turn = [
        step("c", "change_table", path="sales.csv", request="double the jam"),
        step("t", "tidy_files", request="put the logs away"),
    ]
    statements = {
        "double the jam": "UPDATE sales SET amount = amount * 2 WHERE item = 'jam'",
        "put the logs away": "move: SELECT path, 'logs/' FROM files WHERE suffix = '.log'",
    }
    await teach("Double the jam in sales.csv, and put the logs away", turn, sql=statements)
    (tmp_path / "b.log").write_text("b")
    assert "'Jam' beside 'jam'" in (await again(SALES + "North,Jam,1\n")).error.message
    (tmp_path / "other.csv").write_text(SALES)
    assert (tmp_path / "b.log").exists() and (await again(file="other.csv", amount_factor="3")).outcome == "done"
    assert (tmp_path / "other.csv").read_text() == SALES.replace("jam,2", "jam,6").replace("jam,9", "jam,27")
    assert (tmp_path / "logs" / "b.log").exists()


async def test_code_is_guarded_and_repaired_from_the_goal(client, model, teach, again):
    def turn(region):
        rows = "csv.DictReader(open('sales.csv'))"
        code = f"import csv; print(sum(int(r['amount']) for r in {rows} if r['region'] == {json.dumps(region)}))"
        return [step("p", "python", code=code)]

    await teach("Add up the North in sales.csv", turn("North"))
    assert (await again(SALES.replace("5", "50"))).answer == "52"
    stopped = await again(SALES.replace("North", "N"))
    assert "in sales.csv, no row of the table has 'North' under region" in stopped.error.message
    model.reply = teacher(turn("N"))
    repair = await client.plans.propose_repair(stopped.id)
    assert repair.trial.answer == "7" and (await client.plans.accept_repair(repair)).version == 2


def summing(path, options=None, **fields):
    query = step("q", "saved_query", options, tables={"sales": path}, sql="SELECT sum(amount) FROM sales")
    return goal_with(query, **fields)


async def test_a_saved_query_asks_before_it_reads_a_protected_file(client):
    files = {"secrets/sales.csv": SALES, "sales.csv": SALES}
    for path in ("secrets/sales.csv", ["sales.csv", "secrets/*.csv"]):
        task = await client.run(summing("{{inputs.file}}", inputs={"file": path}, files=files, autonomy=3))
        assert [(each.kind, each.path) for each in task.requests[0].concerns] == [("protected", "secrets/sales.csv")]
    await client.approve(task.requests[0])
    assert (await client.wait(task.id)).answer == "46"
    assert (await client.run(summing("sales.csv", files=files, autonomy=3))).answer == "23"


async def test_a_saved_query_may_allow_an_empty_glob(client):
    async def run(glob, allow_empty):
        return await client.run(summing(glob, {"allow_empty": allow_empty}, files={"in/a.csv": SALES}))

    assert (await run("in/*.csv", True)).answer == "23"
    task = await run("new/*.csv", True)
    assert (task.outcome, task.answer) == ("done", "Nothing to do: no file matches new/*.csv.")
    assert (await run("new/*.csv", False)).error.code == "file_not_found"


async def test_a_repair_that_read_a_protected_file_is_offered_no_more(client, model, tmp_path, teach, again):
    turn = [step("q", "query_table", path="sales.csv", question="total by item")]
    _, saved = await teach("North's total by item", turn, sql={"total by item": BY_ITEM})
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/sales.csv").write_text(SALES.replace("region", "area"))
    stopped = await again(file="secrets/sales.csv")
    model.reply = teacher(sql={"total by item": BY_ITEM.replace("region", "area")})
    for _ in range(4):
        try:
            repair = await client.plans.propose_repair(stopped.id)
            break
        except PlanloopError as error:
            trial = await client.get(next(word for word in error.message.split() if word.startswith("repair-")))
            await client.approve(trial.requests[0])
    assert saved.project and (await client.plans.accept_repair(repair)).project is None
