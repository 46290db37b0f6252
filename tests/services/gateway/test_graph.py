from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from planloop_contracts.plan import Plan, Step
from planloop_gateway.dashboard.graph import HEIGHT, WIDTH, lay_out


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.lists(st.integers(0, 200), max_size=3), min_size=1, max_size=40))
def test_boxes_never_overlap_and_come_after_what_they_need(wishes):
    needs = [sorted({f"s{wish % n}" for wish in wished}) if n else [] for n, wished in enumerate(wishes)]
    graph = lay_out(Plan(steps=[Step(id=f"s{n}", tool="echo", needs=each) for n, each in enumerate(needs)]))
    assert len(graph.places) == len(needs) and graph.width < 1000
    for (x, y), (other_x, other_y) in combinations(graph.places.values(), 2):
        assert abs(x - other_x) > WIDTH or abs(y - other_y) > HEIGHT
    for n, each in enumerate(needs):
        assert all(graph.places[need][::-1] < graph.places[f"s{n}"][::-1] for need in each)
