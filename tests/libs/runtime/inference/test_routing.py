import pytest

from planloop_contracts.fleet import Heartbeat, ModelStatus
from planloop_contracts.inference import ModelInfo, Reach
from planloop_contracts.outcomes import Availability, ModelOutcomes, RoleOutcomes
from planloop_contracts.plan import Engine
from planloop_runtime.inference.breaker import Breaker
from planloop_runtime.inference.routing import Routing, candidates_among

PROVEN = RoleOutcomes(calls=8, passed=8, checked=8)


def executor(name, backend="ollama", calls=0, loaded=False, **model):
    status = ModelStatus(models=[ModelInfo(name=name, **model)], loaded=[name] if loaded else [])
    about = {"backend": backend, "inference": status, "model_slots": 1, "model_calls": calls}
    return Heartbeat(id=name, service=name, node="box", pid=1, **about)


def outcomes(name, availability=None, **roles):
    return ModelOutcomes(executor=f"{name}@box", model=name, availability=availability or Availability(), roles=roles)


def order(role, members, *known, engine=None, **reach):
    reach = Reach(**reach)
    routing = Routing(candidates_among(members, Engine.named(engine), reach, known), reach, Breaker(30), probing=True)
    return [choice.candidate.model.name for choice in routing.order_for_call(role)]


FLEET = [executor("tiny:135M"), executor("qwen3:8b"), executor("phi", "qnn", billions=3.8, device="npu")]


@pytest.mark.parametrize("role", ["plan", "execute", "code", "judge"])
def test_with_nothing_known_the_strongest_model_does_everything(role):
    assert order(role, FLEET) == ["qwen3:8b", "phi", "tiny:135M"]


def test_the_most_frugal_proven_model_executes_and_an_npu_first():
    tiny, phi = outcomes("tiny:135M", execute=PROVEN), outcomes("phi", execute=PROVEN)
    assert order("execute", FLEET, tiny)[0] == "tiny:135M"
    assert order("execute", FLEET, tiny, phi)[0] == "phi"
    assert order("plan", FLEET, tiny, phi)[0] == order("code", FLEET, tiny, phi)[0] == "qwen3:8b"


@pytest.mark.parametrize(
    ("results", "proven"),
    [
        (RoleOutcomes(unjudged=50), False),
        (RoleOutcomes(passed=8, checked=8, failed=4), False),
        (RoleOutcomes(passed=8, checked=8, disliked=1), False),
        (RoleOutcomes(passed=3, liked=3), True),
    ],
)
def test_only_checks_and_people_prove_a_model(results, proven):
    assert (order("execute", FLEET, outcomes("phi", execute=results))[0] == "phi") == proven


def test_a_pin_goes_first_and_an_engine_goes_alone():
    pins = (("execute", "qnn"),)
    assert [order(role, FLEET, pins=pins)[0] for role in ("plan", "execute", "code")] == ["qwen3:8b", "phi", "phi"]
    assert order("execute", FLEET, pins=pins, engine="ollama/tiny:135M") == ["tiny:135M"]
    assert order("execute", FLEET, pins=(("plan", "qnn"),))[0] == "phi"


def test_a_strong_model_whose_plans_fail_gives_way():
    assert order("plan", FLEET, outcomes("qwen3:8b", plan=RoleOutcomes(passed=2, failed=6)))[0] == "phi"


def test_replies_with_no_verdict_neither_lift_a_model_nor_let_a_few_failures_sink_it():
    assert order("plan", FLEET, outcomes("phi", plan=RoleOutcomes(unjudged=100)))[0] == "qwen3:8b"
    usual = RoleOutcomes(unjudged=90, failed=4, disliked=2)
    known = outcomes("qwen3:8b", plan=usual, execute=usual)
    assert order("plan", FLEET, known)[0] == order("execute", FLEET, known)[0] == "qwen3:8b"
    assert not candidates_among(FLEET, Engine(), Reach(), [known])[1].is_discredited("execute")
    assert order("plan", FLEET, outcomes("qwen3:8b", plan=RoleOutcomes(unjudged=32, disliked=5)))[0] == "phi"


def test_an_untried_model_does_not_displace_its_equal():
    tried = outcomes("a-7b", plan=RoleOutcomes(calls=1, mean_seconds=60))
    assert order("plan", [executor("a-7b"), executor("b-7b")], tried)[0] == "a-7b"


def test_tiers_are_local_only_unless_allowed_and_then_cheapest_first():
    members = [executor("huge-400b", tier="paid"), executor("big-70b", tier="free"), executor("small-1b")]
    assert order("plan", members) == ["small-1b"]
    assert order("plan", members, tiers=("local", "free", "paid")) == ["small-1b", "big-70b", "huge-400b"]


def test_among_equals_a_free_slot_wins_and_then_a_loaded_model():
    assert order("execute", [executor("a-7b"), executor("b-7b", loaded=True)])[0] == "b-7b"
    busy = executor("a-7b", loaded=True, calls=1, billions=7.2)
    assert order("execute", [busy, executor("its-copy", billions=7.2)])[0] == "its-copy"
    assert order("execute", [busy, executor("b-7b")])[0] == "a-7b"
    assert order("execute", [executor("a-7b", calls=5), executor("b-1b", loaded=True)])[0] == "a-7b"


@pytest.mark.parametrize(
    ("idle", "failing", "calls", "first"),
    [(1, 2, 0, "b-1b"), (31, 2, 0, "a-7b"), (31, 2, 1, "b-1b"), (31, 90, 0, "b-1b"), (601, 9000, 0, "a-7b")],
)
def test_a_failing_model_rests_as_long_as_its_outage_and_is_probed_by_one_call(idle, failing, calls, first):
    history = Availability(
        tries=1, failures_in_a_row=1, last_outcome="model_timeout", failing_seconds=failing, idle_seconds=idle
    )
    assert order("plan", [executor("a-7b", calls=calls), executor("b-1b")], outcomes("a-7b", history))[0] == first
