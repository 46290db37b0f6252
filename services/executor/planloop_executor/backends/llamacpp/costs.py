"""What a pass costs by the number of tokens in it. Fixed figures, so that a machine's load never changes a reply."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PassCosts:
    """In units of a pass of one token."""

    base: float
    groups: tuple[tuple[int, float], ...]
    """The numbers of tokens that are computed together, largest first, and what each such group costs."""
    widest: int
    """A cancelled call keeps its finished passes, so on a CPU they are no wider than speed asks for."""
    beside_writers: int
    """The widest pass while another call waits for its next token."""

    def of(self, tokens: int) -> float:
        cost = self.base
        for size, group_cost in self.groups:
            groups, tokens = divmod(tokens, size)
            cost += groups * group_cost
        return cost


CPU = PassCosts(0.65, ((1, 0.35),), widest=128, beside_writers=32)
# llama.cpp repacks 4-bit weights to multiply four tokens at once, so that four cost less than two or three.
CPU_IN_FOURS = PassCosts(0.1, ((16, 5.2), (4, 1.55), (1, 0.9)), widest=128, beside_writers=32)
GPU = PassCosts(0.95, ((1, 0.05),), widest=512, beside_writers=256)
