from typing import Literal

import pytest
from pydantic import BaseModel

from planloop import PlanloopError, StepContext, tool
from tests.support.steps import call, make_step


class Order(BaseModel):
    count: int
    size: str


@tool(effects="outside")
def order(step: StepContext, count: int, size: Literal["small", "large"] = "small") -> Order:
    """Orders some."""
    step.warn(step.idempotency_key)
    return Order(count=count, size=size)


def test_the_spec_comes_from_the_function():
    spec = order.spec
    assert (spec.name, spec.description, spec.repeatable) == ("order", "Orders some.", False)
    assert (list(spec.parameters["properties"]), spec.parameters["required"]) == (["count", "size"], ["count"])


async def test_arguments_get_their_types_and_the_result_is_json(tmp_path):
    step = make_step(tmp_path)
    assert await call(order, step, {"n": "3"}, count="{{n}}") == b'{"count":3,"size":"small"}'
    assert step.warnings == [step.idempotency_key]
    with pytest.raises(PlanloopError, match="count"):
        await call(order, step, {"n": "many"}, count="{{n}}")


def test_a_parameter_needs_a_type():
    with pytest.raises(TypeError, match="untyped"):
        tool(effects="none")(lambda untyped: "")
