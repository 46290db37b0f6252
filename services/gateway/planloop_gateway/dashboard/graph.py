"""Where a plan's steps and the lines between them go. Boxes keep their size: a large plan wraps, and never shrinks."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter

from planloop_contracts.plan import Plan

WIDTH, HEIGHT = 168, 48
_GAP_X, _GAP_Y, _MARGIN = 32, 40, 8
_COLUMNS = 5


@dataclass(frozen=True)
class Graph:
    places: dict[str, tuple[int, int]]
    """Each box's top left corner."""
    lines: list[str]
    """SVG paths."""
    width: int
    height: int


def lay_out(plan: Plan) -> Graph:
    needs = _direct_needs(plan.dependencies())
    rows = _rows(needs)
    widest = max(map(len, rows))
    places = {}
    for y, row in enumerate(rows):
        indent = (widest - len(row)) * (WIDTH + _GAP_X) // 2
        for x, step_id in enumerate(row):
            places[step_id] = _MARGIN + indent + x * (WIDTH + _GAP_X), _MARGIN + y * (HEIGHT + _GAP_Y)
    lines = [_path(places[need], places[step]) for step, wanted in needs.items() for need in wanted]
    size = widest * (WIDTH + _GAP_X) - _GAP_X, len(rows) * (HEIGHT + _GAP_Y) - _GAP_Y
    return Graph(places, lines, size[0] + 2 * _MARGIN, size[1] + 2 * _MARGIN)


def _direct_needs(needs: dict[str, list[str]]) -> dict[str, list[str]]:
    """In an order in which they can run, without the needs that follow from others."""
    bits = {step_id: 1 << number for number, step_id in enumerate(needs)}
    upstream: dict[str, int] = {}
    direct = {}
    for step_id in TopologicalSorter(needs).static_order():
        known = [need for need in needs.get(step_id, ()) if need in bits]
        implied = 0
        for need in known:
            implied |= upstream[need]
        upstream[step_id] = implied | sum(bits[need] for need in known)
        if step_id in bits:
            direct[step_id] = [need for need in known if not implied & bits[need]]
    return direct


def _rows(needs: dict[str, list[str]]) -> list[list[str]]:
    """Steps that can run side by side share a row. So do those of a chain, which is read from left to right."""
    depths: dict[str, int] = {}
    layers: dict[int, list[str]] = defaultdict(list)
    for step_id, wanted in needs.items():
        depths[step_id] = max((depths[need] + 1 for need in wanted), default=0)
        layers[depths[step_id]].append(step_id)
    rows: list[list[str]] = []
    columns: dict[str, int] = {}
    was_alone = False
    for layer in layers.values():
        layer.sort(key=lambda step_id: min((columns[need] for need in needs[step_id]), default=0))
        if was_alone and len(layer) == 1 and len(rows[-1]) < _COLUMNS:
            rows[-1] += layer
        else:
            rows += [layer[start : start + _COLUMNS] for start in range(0, len(layer), _COLUMNS)]
        columns |= {step_id: number for number, step_id in enumerate(layer)}
        was_alone = len(layer) == 1
    return rows


def _path(start: tuple[int, int], end: tuple[int, int]) -> str:
    if start[1] == end[1]:
        return f"M{start[0] + WIDTH} {start[1] + HEIGHT // 2}H{end[0]}"
    (left, top), (right, bottom) = (start[0] + WIDTH // 2, start[1] + HEIGHT), (end[0] + WIDTH // 2, end[1])
    turn = bottom - _GAP_Y // 2
    return f"M{left} {top}V{turn}H{right}V{bottom}"
