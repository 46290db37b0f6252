import random

import pytest

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.files import delimited
from planloop_workspace.tables.loading import bulk, load
from planloop_workspace.tables.values import column
from tests.support.tables import ask
from tests.support.tables import load as engine_of

HEADER = "id,name,day,amount,note\n"
TAKEN = [
    "",
    '7, Ann ,01.02.2024,"1.234,5",\t\n',
    '7,"two\r\nlines",n/a,-," said ""so"" "\n',
    "7,\u3000Zoe\u0308\u00a0B\u2003,01.02.2024,5,'=1+1\n",
    '7,="007",01.02.2024,about 5,5" disk\n',
    "7,Total Wine,01.02.2024,5,a shop\n",
    "７,a,01.02.2024,5,x\n",
    ",,01.02.2024,5,x\n",
]
REFUSED = ["\n", ",,,,\n", HEADER, ",Subtotal,,5,\n", "7,short\n", '7,"open,,,\n', '7,  "a",,5,x\n']


def text_with(middle):
    rng = random.Random(1)
    rows = [f'{n},name {n % 7},{rng.randint(1, 28):02}.03.2024,"{n % 50},25",x\n' for n in range(2900)]
    return (
        f"Orders\n\n{HEADER}{''.join(rows[:2450])}{middle}{''.join(rows[2450:])}8,last,01.01.2024,tbc,\nEnd of report\n"
    )


def outcome(text):
    try:
        return ask(engine_of(text))
    except PlanloopError as error:
        return error.message


@pytest.mark.parametrize("middle", ["".join(TAKEN), *REFUSED], ids=repr)
def test_a_large_file_reads_as_it_does_row_by_row(middle, monkeypatch):
    text, taken = text_with(middle), []
    slow = outcome(text)
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    monkeypatch.setattr(column, "_MANY_ROWS", 1000)
    monkeypatch.setattr(load, "read_in_bulk", lambda *args: taken.append(bulk.read_in_bulk(*args)) or taken[-1])
    assert outcome(text) == slow
    assert bool(taken[0]) == (middle not in REFUSED)
