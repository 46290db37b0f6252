"""What the ledger writes is what `Fact` would."""

import json

from planloop_contracts import commands
from planloop_contracts.events import Fact
from tests.support.core import World, output, step

AWKWARD = 'a "quote", a \\, a\nline, \0 and 🙂'


def test_a_stored_fact_has_each_field_of_the_contract_and_keeps_awkward_text():
    world = World()
    task = world.submit(step("a", text=AWKWARD, check={"schema": {"type": "string"}}), goal=AWKWARD)
    task.do("a", output(AWKWARD))
    task.command(commands.Cancel, id=AWKWARD)
    for new in world.facts[task.id]:
        read = Fact.model_validate_json(new.as_json())
        assert json.loads(read.model_dump_json()) == json.loads(new.as_json())
        assert (read.data, read.time, read.cause) == (new.data, new.time, new.cause)
    assert read.cause == AWKWARD
