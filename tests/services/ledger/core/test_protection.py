"""Keys and what git excludes are protected with no setting, and a secret goes unasked only where it is bound."""

import pytest

from planloop_contracts import events as e
from planloop_contracts.events import Origin
from planloop_contracts.goal import parse_goal
from planloop_contracts.jobs import SECRET_UNBOUND
from planloop_contracts.protection import is_credential
from planloop_ledger.core.messages import Create
from tests.support.core import TRACEPARENT, World, entry, error, step

SNAPSHOT = {
    "id_rsa": entry("key"),
    ".env": entry("A=1"),
    "deploy": entry("key").model_copy(update={"private": "key"}),
    "data/sales.csv": entry("1,2").model_copy(update={"private": "excluded"}),
    "notes.md": entry("hello"),
}


def submit(*steps, autonomy=3, **rules):
    goal = parse_goal({"goal": "do it", "autonomy": autonomy, "plan": {"steps": list(steps)} if steps else None})
    return World(model_tier="paid", **rules).send("task", Create(goal, Origin(snapshot=SNAPSHOT), TRACEPARENT))


def test_which_names_are_credentials():
    keys = ["id_rsa", "old/id_ed25519_work", ".env.production", "a/prod.env", "TLS.PEM", ".aws/config", "x/.netrc"]
    others = ["id_rsa.pub", ".env.example", "keys.csv", "monkey", "environment.yml", "credentials.py", "valid_rsa"]
    assert [path for path in (*keys, *others) if is_credential(path)] == keys


def test_the_task_names_them_and_the_planner_sees_no_content():
    task = submit()
    assert [warning.partition(". A step")[0] for warning in task.view.warnings] == [
        "protected (a key or credential file): id_rsa, .env, deploy",
        "protected (git excludes it): data/sales.csv",
    ]
    assert [path for path, seen in task.plan(step("s")).files.items() if seen.size] == ["notes.md"]


@pytest.mark.parametrize("autonomy", [3, 4])
@pytest.mark.parametrize(
    ("reader", "given"),
    [
        (step("s", "read", path="notes.md"), []),
        (step("s", "read", path="id_rsa"), ["id_rsa"]),
        (step("s", "read", path="**"), ["data/sales.csv"]),
        (step("s", "python", text="print(os.environ)"), ["data/sales.csv"]),
        (step("s", "python", text="open('.env')"), [".env", "data/sales.csv"]),
    ],
)
def test_a_step_gets_only_those_that_it_asks_for_and_the_task_then_stays_local(reader, given, autonomy):
    task = submit(reader, autonomy=autonomy)
    assert len(task.view.requests) == (autonomy == 3 and bool(given))
    for request in task.view.requests:
        task.approve(request)
    told = task.do("s")
    assert sorted(told.files) == [*given, "notes.md"]
    assert (
        (told.terms.reach.tiers == ("local",))
        == task.claim(kind="evaluate").assignment.request.protected
        == bool(given)
    )


def test_a_pattern_lifts_one_and_another_adds_to_them():
    task = submit(step("s", "python"), protected=["!data/", "!.env", "*.md"])
    assert sorted(task.do("s").files) == [".env", "data/sales.csv"]


def test_what_a_child_read_keeps_its_parent_local():
    task = submit(step("x", objective="look"), step("s", "ask", needs="x"), autonomy=4)
    child = task.child
    child.plan(step("r", "read", path="id_rsa"))
    child.do("r")
    assert task.do("s").terms.reach.tiers == ("local",)
    assert task.replayed() == task.state


def test_at_autonomy_4_an_unbound_secret_waits_for_a_person():
    task = World().submit(step("s", "send", text="{{secrets.shop}}"))
    assert not task.do("s", error(SECRET_UNBOUND, "it sends the secret shop")).request.approved
    assert (task.concerns, task.request.args) == (["secret"], {"text": "{{secrets.shop}}"})
    task.approve()
    assert task.do("s").request.approved
    assert (task.status, task.events(e.StepFailed)) == ("completed", [])


def test_a_persons_approval_lets_a_secret_go_and_trust_does_not():
    call = step("s", "send", text="{{secrets.shop}}")
    world = World(trust_after=1)
    planned = world.submit(call, autonomy=2)
    planned.approve()
    assert planned.do("s").request.approved
    world.policy.clean_approvals = {("default", "send:outside"): 9}
    assert not world.submit(call, autonomy=3).do("s").request.approved
