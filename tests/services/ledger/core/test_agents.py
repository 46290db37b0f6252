"""Roles, delegation, messages, questions, folders and changes to the registry, as the ledger decides them."""

from dataclasses import replace

import pytest

from planloop_contracts import commands as c
from planloop_contracts import events as e
from planloop_contracts.agents import Agent, Analysis, Change, MadeTool, Team, ToolTest
from planloop_contracts.base import PlanloopError
from planloop_contracts.conversations import Turn
from planloop_contracts.team_tools import LEDGER_TOOLS
from planloop_contracts.tools import Guide, ToolSpec
from tests.support.core import TOOLS, World, entry, output, step

ANALYSIS = Analysis(**dict.fromkeys(Analysis.model_fields, "said"))
DOUBLE = MadeTool(name="double", description="Doubles.", parameters={}, code="", tests=[ToolTest(args={}, result=0)])
MORE_TOOLS = {
    "manage_team": ToolSpec(name="manage_team", description="", parameters={}),
    "create_tool": ToolSpec(name="create_tool", description="", parameters={}),
    "fetch": TOOLS["put"].model_copy(update={"name": "fetch", "only_reads": True}),
}


def agent(name, role="read-write", **fields):
    return Agent(name=name, persona=f"Works as the {name}.", role=role, **fields)


def store(world, **change):
    for stored in world.policy.registry.entries_for(Change(**change), "ann"):
        world.policy.registry.take(stored)


def world_with(*agents, team=None, **rules):
    world = World(**rules)
    world.fleet = replace(world.fleet, tools={**TOOLS, **LEDGER_TOOLS, **MORE_TOOLS})
    store(world, agents=agents, teams=[Team(name="desk", members=team)] if team else [])
    return world


def call(tool, id="a", **args):
    return {"id": id, "tool": tool, "args": args}


def delegate(to, id="a", **args):
    return call("delegate", id, agent=to, objective="see to it", **args)


def proposing(**change):
    return output().model_copy(update={"change": Change(analysis=ANALYSIS, **change)})


@pytest.mark.parametrize(
    ("role", "tools", "action", "refusal"),
    [
        ("read-only", None, step("a", "read", path="x"), None),
        ("read-only", None, step("a", "fetch", url="u"), None),
        ("read-only", None, step("a", "write", path="_scratch/x"), None),
        ("read-only", None, step("a", "write", path="x"), "is read-only"),
        ("read-only", None, step("a", "send", url="u"), "is read-only"),
        ("read-write", None, step("a", "send", url="u"), None),
        ("read-write", None, call("manage_team"), "needs the role admin"),
        ("admin", None, call("manage_team"), None),
        ("admin", ["read"], step("a", "write", path="x"), "not among the tools"),
        ("admin", ["read"], step("a", objective="go", agent="coordinator"), "delegate is not among the tools"),
        ("read-only", [], step("a", "ask"), None),
    ],
)
def test_a_role_is_checked_before_a_step_starts_at_any_autonomy(role, tools, action, refusal):
    task = world_with(agent("bo", role, tools=tools)).submit(action, agent="bo", autonomy=4, yes=True)
    if refusal is None:
        assert task.claim("a")
    else:
        assert (task.view.error.code, task.view.steps[0].attempts) == ("role_refused", 0)
        assert refusal in task.view.error.message


def test_a_read_only_agents_code_runs_and_its_changes_are_refused():
    task = world_with(agent("bo", "read-only")).submit(step("a", "python"), agent="bo")
    task.do("a", output(changes={"x": "new", "_scratch/y": "new"}))
    assert (task.view.error.code, task.view.files) == ("role_refused", [])


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"agents": [agent("lead", "read-only")]}, "role_refused"),
        ({"agents": [agent("bo", tools=["read"])]}, "role_refused"),
        ({"removed": [("agent", "bo")]}, "agent_deleted"),
    ],
)
def test_a_change_to_an_agent_reaches_a_step_that_is_already_queued(change, code):
    world = world_with(agent("lead"), agent("bo"))
    child = world.submit(delegate("bo"), agent="lead").child
    child.plan(step("w", "send", url="u", on_error="stop"))
    store(world, **change)
    assert child.claim("w") is None
    assert child.view.error.code == code


def test_a_promotion_does_not_reach_a_task_under_way():
    world = world_with(agent("bo", "read-only"))
    task = world.submit(step("a"), step("b", "send", url="u", needs="a"), agent="bo")
    store(world, agents=[agent("bo", "admin")])
    task.do("a")
    assert task.view.error.code == "role_refused"


def test_a_delegate_has_no_more_than_whoever_handed_it_the_work():
    world = world_with(agent("lead", "read-only", tools=["delegate", "read", "send"]), agent("bo", "admin"))
    parent = world.submit(step("n"), delegate("bo", material="{{n}}"), agent="lead")
    parent.do("n", output("the notes"))
    request = parent.child.claim(kind="plan").assignment.request
    assert {tool.name for tool in request.tools} == {"ask", "echo", "read", "delegate"}
    assert (request.mandate.role, request.mandate.above, request.inputs) == (
        "read-only",
        ["lead"],
        {"material": "the notes"},
    )


def test_the_standard_context_and_the_model_go_with_each_job():
    world = world_with(
        agent("bo", tools=["read"], model="openai/small"), agent("cy", capability="code"), team=["bo", "cy"]
    )
    told = world.submit(step("a", "ask"), agent="bo", team="desk").do("a")
    assert told.terms.engine == "openai/small"
    assert told.request.briefing[0].splitlines() == [
        "You are bo, a read-write agent. Works as the bo.",
        "Your team: desk, with cy.",
        "Your tools: read.",
        "Your folders: _scratch/ is your own; _team/ is shared with your team.",
    ]
    store(world, agents=[agent("bo", model="openai/small")])
    terms = world.submit(delegate("cy"), agent="bo").child.plan(step("a")).terms
    assert (terms.engine, terms.capability) == (None, "code")
    assert world.submit(step("a", "ask")).do("a").request.briefing == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"agent": "nobody"}, r"no agent 'nobody' \(there are: bo, coordinator, cy\)"),
        ({"team": "none"}, "no team 'none'"),
        ({"agent": "cy", "team": "desk"}, "cy is not in the team desk"),
        ({"plan": {"steps": [step("a", objective="go", agent="nobody")]}}, "step a: agent: there is no agent"),
    ],
)
def test_a_goal_for_an_agent_that_is_not_there_is_refused(fields, words):
    with pytest.raises(PlanloopError, match=words):
        world_with(agent("bo"), agent("cy"), team=["bo"]).submit(**fields)


def test_work_goes_only_to_the_team_and_never_round_in_a_loop():
    world = world_with(agent("bo"), agent("cy"), agent("stranger"), team=["bo", "cy"])
    assert "not in the team" in world.submit(delegate("stranger"), team="desk").view.error.message
    parent = world.submit(delegate("cy"), agent="bo", team="desk")
    parent.child.plan(delegate("bo") | {"on_error": "stop"})
    assert parent.view.error.code == "delegation_loop"
    assert "bo -> cy -> bo" in parent.view.error.message


def test_a_child_that_cannot_be_made_fails_its_step():
    task = world_with(agent("bo", model="ollama"), disabled=["ollama"]).submit(delegate("bo"))
    assert (task.status, task.view.error.message) == ("failed", "engine: ollama is disabled (setting disabled)")


@pytest.mark.parametrize(("rules", "code"), [({"max_agent_messages": 3}, "message_limit"), ({}, "limit_exceeded")])
def test_agents_that_answer_messages_with_messages_are_stopped(rules, code):
    root = task = world_with(agent("bo"), agent("cy"), **rules).submit(
        call("send_message", agent="cy", text="?"), agent="bo"
    )
    while not root.status.ended:
        task = task.child
        assert task.state.origin.mandate.role == "read-only"
        other = "bo" if task.view.agent == "cy" else "cy"
        task.plan(call("send_message", agent=other, text="?") | {"on_error": "stop"})
    assert (root.view.error.code, root.view.usage.messages) == (code, 3 if rules else 4)


def test_a_question_waits_for_an_answer_that_no_approval_gives():
    task = world_with().submit(call("ask_user", question="Which?", choices=["Red", "Blue"]), yes=True)
    assert (task.status, task.request.kind, task.state.jobs) == ("waiting_approval", "question", {})
    with pytest.raises(PlanloopError, match="is a question"):
        task.approve()
    with pytest.raises(PlanloopError, match="one of: Red, Blue"):
        task.command(c.Reply, request_id=task.request.id, text="green")
    task.command(c.Reply, request_id=task.request.id, text=" blue ")
    assert (task.view.answer, task.replayed().result.answer) == ("Blue", "Blue")


@pytest.mark.parametrize(("autonomy", "answer"), [(4, "Red"), (3, None), (1, None)])
def test_a_default_is_taken_only_where_nobody_watches(autonomy, answer):
    task = world_with().submit(call("ask_user", question="Which?", default="Red"), autonomy=autonomy)
    assert task.view.answer == answer
    assert [request.kind for request in task.view.requests] == ([] if answer else ["question"])


def test_folders_outlast_a_task_and_stay_out_of_the_users_files():
    world = world_with(agent("bo"), agent("cy"), team=["bo", "cy"])
    parent = world.submit(delegate("bo"), delegate("cy", "b") | {"needs": "a"}, team="desk", files=["x"])
    (first := parent.child).plan(step("w", "python"))
    first.do("w", output(changes={"_scratch/mine": "1", "_team/ours": "2", "out": "3"}))
    second = parent.child
    assert set(second.plan(step("r")).files) == {"x", "out", "_team/ours"}
    second.do("r")
    assert [change.path for change in parent.view.files] == ["out"]
    again = world.submit(step("w", "write", path="_team/ours"), agent="bo", team="desk", autonomy=3)
    assert again.do("w").files == {"_scratch/mine": entry("1"), "_team/ours": entry("2")}
    assert world.submit(step("r", "read"), agent="bo", project="other").do("r").files == {}


@pytest.mark.parametrize("place", ["_scratch/", "_team/"])
def test_what_a_private_task_leaves_in_a_folder_keeps_later_tasks_local(place):
    world = world_with(agent("bo"), team=["bo"], model_tier="paid")

    def is_local(action, changes=None, files=()):
        task = world.submit(action, agent="bo", team="desk", autonomy=4, files=files)
        return task.do("a", output(changes=changes or {})).terms.reach.tiers == ("local",)

    assert not is_local(step("a", "python"), {place + "plain": "1"})
    assert not is_local(step("a", "python"))
    assert is_local(step("a", "python", text="open('id_rsa')"), {place + "copy": "key"}, files=["id_rsa"])
    assert is_local(step("a", "python"), {place + "copy": None})
    assert not is_local(step("a", "python"))


def test_the_parent_of_a_task_that_its_agents_folder_made_private_is_private():
    world = world_with(agent("bo"), model_tier="paid")
    keeping = world.submit(step("a", "python", text="open('id_rsa')"), agent="bo", files=["id_rsa"])
    keeping.do("a", output(changes={"_scratch/copy": "key"}))
    parent = world.submit(step("a", objective="go", agent="bo"), step("b", "ask", text="{{a}}"))
    (child := parent.child).plan(step("r", "read", path="_scratch/copy"))
    child.do("r", output("key"))
    assert parent.do("b").terms.reach.tiers == ("local",)


def test_a_new_agent_needs_a_person_who_sees_its_analysis_and_then_works_at_once():
    world = world_with(trust_after=1)
    world.policy.clean_approvals["default", "manage_team:build"] = 5
    task = world.submit(call("manage_team", "new"), delegate("bo") | {"needs": "new"}, autonomy=2)
    task.approve()
    task.do("new", proposing(agents=[agent("bo")], teams=[Team(name="desk", members=["bo"])], similar=["cy"]))
    assert (task.concerns, "bo" in world.policy.registry.agents) == (["build"], False)
    assert {"agent": "bo", "role": "read-write", "risks": "said", "similar": "cy"}.items() <= task.request.args.items()
    task.approve()
    assert (task.child.view.agent, task.child.view.team, task.replayed().team) == ("bo", "desk", "desk")
    assert world.policy.registry.newest["agent", "bo"].analysis == ANALYSIS


@pytest.mark.parametrize(("autonomy", "status"), [(0, "draft"), (3, "failed")])
def test_what_is_not_approved_is_not_stored(autonomy, status):
    world = world_with()
    task = world.submit(call("create_tool"), autonomy=autonomy)
    task.do("a", proposing(tools=[DOUBLE]))
    if autonomy:
        task.reject()
    assert (task.status, world.policy.registry.tools, task.events(e.RegistryChanged)) == (status, {}, [])


@pytest.mark.parametrize(
    ("tool", "change", "words"),
    [
        ("manage_team", {"agents": [agent("bo")]}, "cannot give bo every tool"),
        ("manage_team", {"agents": [agent("bo", tools=["send"])]}, "cannot give bo the tool send"),
        ("manage_team", {"agents": [agent("lead", "admin")]}, "cannot give lead every tool"),
        ("manage_team", {"agents": [agent("cy", tools=["read"])]}, "cannot change cy"),
        ("manage_team", {"removed": [("agent", "cy")]}, "cannot change cy"),
        ("create_tool", {"tools": [DOUBLE]}, "python is not among"),
        ("read", {"agents": [agent("bo", tools=["read"])]}, "only manage_team"),
        ("manage_team", {"agents": [agent("bo", "admin", tools=["read"])]}, None),
    ],
)
def test_no_agent_grants_more_than_it_has(tool, change, words):
    world = world_with(agent("lead", "admin", tools=["manage_team", "create_tool", "read"]), agent("cy"))
    before = dict(world.policy.registry.agents)
    task = world.submit(call(tool), agent="lead")
    task.do("a", proposing(**change))
    assert (world.policy.registry.agents == before) == bool(words)
    assert words in task.view.error.message if words else task.status == "completed"


def test_versions_count_up_across_a_deletion_which_also_leaves_the_teams():
    registry = (world := world_with(agent("bo"), agent("cy"), team=["bo", "cy"])).policy.registry
    store(world, agents=[agent("bo")])
    assert registry.version_of("agent", "bo") == 1
    store(world, removed=[("agent", "bo")])
    assert registry.teams["desk"].members == ["cy"]
    store(world, agents=[agent("bo")], removed=[("agent", "cy")])
    assert (registry.version_of("agent", "bo"), registry.teams) == (3, {})


@pytest.mark.parametrize(
    ("tool", "restated", "is_told"), [("query", "Ben?", 0), ("query", None, 1), ("ask", "Ben?", 1)]
)
def test_a_restated_question_to_the_files_goes_without_the_conversation(tool, restated, is_told):
    world = World()
    query = TOOLS["ask"].model_copy(update={"name": "query", "guide": Guide(request="text", needs=("tables",))})
    world.fleet = replace(world.fleet, tools={**TOOLS, "query": query})
    task = world.submit(earlier=[Turn(task_id="t", goal="Noor?", status="completed", created_at=world.now, answer="9")])
    task.plan(step("a", tool), restated=restated)
    assert task.do("a").request.briefing == ["The conversation so far:\nUser: Noor?\nReply: 9"] * is_told
