"""What the quality benchmark compares: for each set, the ways of answering it."""

import argparse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from everyday_jobs import SETS
from quality_items import Item, generated_items, stored_items

from planloop_contracts.base import PlanloopError

_QUESTION_SETS = ("wtq", "hotpotqa", "gsm8k")
_CALL_SETS = ("bfcl_parallel", "bfcl_parallel_multiple")
_STORED_SETS = (*_QUESTION_SETS, "game24", "humaneval", *_CALL_SETS)
_ITEMS, _FEW_ITEMS = 20, 10


@dataclass(frozen=True)
class Arm:
    name: str
    items: list[Item]
    runs_on: Literal["planloop", "peer", "nothing"] = "planloop"
    terms: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the goal."""
    reason: Mapping[str, Any] | None = None
    """Arguments of `reason`, for a plan of that one step."""
    switched_off: tuple[str, ...] = ()
    """Settings."""
    project: str | None = None
    """With none, each item has a project of its own, and so learns from no other."""


@dataclass(frozen=True)
class Comparison:
    name: str
    arms: list[Arm]
    """Each is compared with the first arm that has the same items."""


def comparisons(options: argparse.Namespace) -> list[Comparison]:
    stored = [name for name in _STORED_SETS if options.data and (options.data / f"{name}.jsonl").exists()]
    names = [*(f"everyday-{name}" for name in SETS), *stored, "memory"]
    if unknown := [name for name in options.sets or [] if name not in names]:
        raise PlanloopError("bad_input", f"there is no set {unknown[0]} (there are: {', '.join(names)})")
    return [
        Comparison(name, [arm for arm in _arms(name, options) if options.peers or arm.runs_on != "peer"])
        for name in options.sets or names
    ]


def _arms(name: str, options: argparse.Namespace) -> Iterator[Arm]:
    def first(items: list[Item], count: int | None) -> list[Item]:
        return items[options.skip :][: options.items or count]

    if name.startswith("everyday-"):
        items = generated_items(name.removeprefix("everyday-"), options.seed)
        yield Arm("auto", first(items, None))
        yield Arm("smolagents", first(items, _FEW_ITEMS), "peer")
        return
    if name == "memory":
        earlier, later = (first(generated_items("tuning", options.seed + n), _ITEMS) for n in (0, 1))
        yield Arm("first batch", earlier, project=f"memory-{options.seed}")
        yield Arm("second batch, memory on", later, project=f"memory-{options.seed}")
        yield Arm("second batch, memory off", later, switched_off=("memory",))
        return
    everything = stored_items(options.data / f"{name}.jsonl", options.grader)
    items, few = first(everything, _ITEMS), first(everything, _FEW_ITEMS)
    if name in _QUESTION_SETS:
        yield Arm("auto", items)
        yield Arm("bare", items, "peer")
        yield Arm("smolagents", few, "peer")
        yield from (Arm(strategy, items, terms={"strategy": strategy}) for strategy in options.strategies)
    elif name == "game24":
        tokens = options.search_tokens
        yield Arm(f"tot, {tokens} tokens", few, reason={"method": "tot", "budget": tokens})
        yield Arm(f"cot, {tokens} tokens", few, reason={"method": "cot", "budget": tokens, "samples": 64})
        yield Arm(f"tot with no model, {tokens} tokens", few, "nothing", reason={"budget": tokens})
        yield Arm("bare", few, "peer")
        yield from (Arm(strategy, few, terms={"strategy": strategy}) for strategy in options.strategies)
    elif name == "humaneval":
        terms = {"budget": {"replans": options.retries}}
        yield Arm(f"reflexion, {options.retries} retries", items, terms=terms)
        yield Arm(f"plain, {options.retries} retries", items, terms=terms, switched_off=("reflexion",))
        yield Arm("bare", items, "peer")
    else:
        yield Arm("parallel plan", items)
        yield Arm("react", items, terms={"strategy": "react"})
