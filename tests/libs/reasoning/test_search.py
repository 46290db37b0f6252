import asyncio
from fractions import Fraction

import pytest

from planloop_reasoning.asking import Attempt, Request, Response, TokenBudget, together
from planloop_reasoning.quantities import Rules
from planloop_reasoning.search import search
from planloop_reasoning.voting import meaning, tally


class Tree:
    """A state is its path. Scores default to a half, and `goal` is the solution."""

    def __init__(self, goal, branches="ab", **scores):
        self.goal, self.branches, self.scores, self.expanded = goal, branches, scores, []

    async def propose(self, state):
        self.expanded.append(state)
        return [state + branch for branch in self.branches] if len(state) < 3 else []

    async def score(self, state):
        return self.scores.get(state, 0.5)

    def is_solved(self, state):
        return state == self.goal

    async def search(self, order, spent=lambda: False):
        return await search(self, "", order, spent, lambda _: None)


async def test_depth_first_follows_the_best_child_to_its_end_and_then_backtracks():
    tree = Tree("aaa", b=0.9)
    assert await tree.search("depth") == "aaa"
    assert tree.expanded == ["", "b", "ba", "baa", "bab", "bb", "bba", "bbb", "a", "aa"]


async def test_breadth_first_keeps_a_beam_and_comes_back_to_what_it_left_out():
    tree = Tree("dab", "abcd", d=0.1)
    assert await tree.search("breadth") == "dab"
    assert tree.expanded[:7] == ["", "a", "b", "c", "aa", "ab", "ac"]


async def test_best_first_goes_by_score_whatever_the_depth():
    tree = Tree("daa", "abcd", a=0.9, b=0.9, c=0.9, d=0.8, da=1)
    assert await tree.search("best") == "daa"
    assert tree.expanded[:5] == ["", "a", "b", "c", "d"]
    assert tree.expanded[7] == "da"


@pytest.mark.parametrize("order", ["best", "breadth", "depth"])
async def test_a_pruned_branch_is_never_entered_and_a_search_ends(order):
    tree = Tree("bab", b=0)
    assert await tree.search(order) is None
    assert not any(state.startswith("b") for state in tree.expanded)
    tree = Tree("bab")
    assert await tree.search(order, spent=lambda: len(tree.expanded) > 0) is None
    assert tree.expanded == [""]


async def test_calls_made_at_once_share_a_budget_and_never_overdraw_it():
    running = most_running = 0

    async def ask(request):
        nonlocal running, most_running
        most_running = max(most_running, running := running + 1)
        await asyncio.sleep(0)
        running -= 1
        return Response("text", min(30, request.max_tokens))

    budget = TokenBudget(ask, 100)
    responses = await together(budget(Request("cot", {}, 40)) for _ in range(6))
    assert [response.tokens for response in responses] == [30, 30, 30, 10, 0, 0]
    assert most_running == 2


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("(8 - 2) * 5", None),
        ("It is 5 x (8 - 2) = 30.", None),
        ("8 * 5 - 2 = 30", "is 38"),
        ("(8 - 2) * 5 * 1", "does not use the numbers"),
        ("8 * 5", "does not use the numbers"),
        ("8 // 2 * 5", "not allowed"),
        ("8 / 2 * 5", "not allowed"),
        ("30", "no calculation"),
    ],
)
def test_rules_judge_an_answer(answer, fault):
    found = Rules(tuple(map(Fraction, (2, 5, 8))), Fraction(30), "+-*", use_all=True).fault_in(answer)
    assert fault in found if fault else found is None


def test_answers_agree_by_meaning():
    assert meaning("$1,200.00") == meaning("She has 1200 dollars") != meaning("-1200")
    assert meaning("1/3") == meaning("0.333") and meaning("0.001") != meaning("0.002")
    assert meaning("The Nile.") == meaning("the nile") != meaning("the Rhine")


def test_agreement_between_methods_outweighs_as_many_samples_of_one():
    votes = [("cot", "4"), ("cot", "4"), ("cot", "5"), ("least-to-most", "5 eggs")]
    groups = tally([*(Attempt(*vote) for vote in votes), Attempt("cot", "4", fault="it breaks a rule")])
    assert [group[0].answer for group in groups] == ["5", "4"]
