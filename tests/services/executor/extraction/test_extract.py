import json

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.documents.extract import extract
from tests.support.replies import Replies
from tests.support.steps import call, make_step

INVOICE = "Müller  GmbH\nRechnung R-0042 vom 3. März 2026\nNetto 1.000,00 €\nGesamt 1.190,00 €"
SCHEMA = {"vendor": "text", "date": "date", "total": "number"}


async def extracted(tmp_path, *replies, text=INVOICE, schema=SCHEMA):
    model = Replies(*replies)
    step = make_step(tmp_path, {"in.txt": text}, model.model)
    return json.loads(await call(extract, step, path="in.txt", schema=schema)), step.warnings, model


async def test_values_are_read_as_the_source_has_them(tmp_path):
    found, warnings, _ = await extracted(
        tmp_path, {"vendor": "müller gmbh", "date": "2026-03-03", "total": "1.190,00 €"}
    )
    assert (found, warnings) == ({"vendor": "Müller GmbH", "date": "2026-03-03", "total": 1190}, [])


async def test_a_made_up_value_is_asked_for_again_and_then_left_out(tmp_path):
    first = {"vendor": "Acme", "date": "3. März 2026", "total": "1200"}
    found, warnings, model = await extracted(tmp_path, first, {"vendor": "Acme", "total": "1.190,00"})
    assert found == {"vendor": None, "date": "2026-03-03", "total": 1190} and "vendor" in warnings[0]
    assert "1.190,00" in model.calls[1].json_schema["properties"]["total"]["enum"]


async def test_a_date_with_two_readings_stays_as_it_is_written(tmp_path):
    found, warnings, _ = await extracted(tmp_path, {"date": "03/04/2026"}, text="Dated 03/04/2026", schema=["date"])
    assert found == {"date": "03/04/2026"} and "date_order" in warnings[0]


async def test_a_json_schema_can_hold_lists_and_require_fields(tmp_path):
    amounts = {"type": "array", "items": {"type": "number"}}
    schema = {"properties": {"amounts": amounts, "iban": {"type": "string"}}}
    reply = {"amounts": ["1.000,00", "7", "1.190,00"], "iban": None}
    assert (await extracted(tmp_path, reply, schema=schema))[0] == {"amounts": [1000, 1190], "iban": None}
    with pytest.raises(PlanloopError, match=r"found no iban in in\.txt"):
        await extracted(tmp_path, reply, schema=schema | {"required": ["iban"]})
