"""Tree search over any space of states: propose, score, prune and backtrack."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

from planloop_reasoning.asking import Log, together

Order = Literal["best", "breadth", "depth"]
State = TypeVar("State", bound=Hashable)
_WIDTH = 3


class Space(Protocol[State]):
    async def propose(self, state: State) -> Sequence[State]:
        """Some states one step on. Asked again, it looks for others."""

    async def score(self, state: State) -> float:
        """From 0, a dead end, to 1."""

    def is_solved(self, state: State) -> bool: ...


@dataclass(eq=False)
class _Node(Generic[State]):
    state: State
    depth: int
    score: float
    passed_over: int = 0
    """How often it has been expanded or left out of the beam. The search backtracks to such nodes last."""


async def search(space: Space[State], start: State, order: Order, spent: Callable[[], bool], log: Log) -> State | None:
    """The first solution that is not pruned, or None once the budget is spent or nothing new is proposed."""
    frontier = [_Node(start, 0, 1.0)]
    seen = {start}
    while frontier and not spent():
        batch = _next_batch(frontier, order)
        children: list[_Node[State]] = []
        for node, proposed in zip(batch, await together(space.propose(node.state) for node in batch), strict=True):
            fresh = [state for state in dict.fromkeys(proposed) if state not in seen]
            seen.update(fresh)
            children += [_Node(state, node.depth + 1, 0.0) for state in fresh]
            node.passed_over += 1
            if not fresh:
                frontier.remove(node)
        for child, score in zip(children, await together(space.score(child.state) for child in children), strict=True):
            child.score = score
            log(f"{'  ' * child.depth}{child.state} [{f'{score:g}' if score else 'pruned'}]")
        kept = [child for child in children if child.score > 0]
        if solved := [child for child in kept if space.is_solved(child.state)]:
            return max(solved, key=lambda child: child.score).state
        frontier += kept
    return None


def _next_batch(frontier: list[_Node[State]], order: Order) -> list[_Node[State]]:
    if order == "depth":
        return [min(frontier, key=lambda node: (node.passed_over, -node.depth, -node.score))]
    if order == "best":
        return sorted(frontier, key=lambda node: (-node.score / 2**node.passed_over, -node.depth))[:_WIDTH]
    first = min((node.passed_over, node.depth) for node in frontier)
    level = sorted((node for node in frontier if (node.passed_over, node.depth) == first), key=lambda node: -node.score)
    for node in level[_WIDTH:]:
        node.passed_over += 1
    return level[:_WIDTH]
