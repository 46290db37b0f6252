import io
import json
from dataclasses import replace

import pytest
from reportlab.pdfgen.canvas import Canvas

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.documents.extract import extract, extract_table
from planloop_executor.tools.documents.rivals import labels_of
from planloop_executor.tools.documents.source import Source
from planloop_runtime.settings import Settings
from planloop_runtime.task_caches import remove_files_of
from planloop_workspace.documents.model import Document
from planloop_workspace.documents.pdf.layout import laid_out
from tests.support.replies import Replies
from tests.support.steps import call, make_step

INVOICE = "Müller  GmbH\nRechnung R-0042 vom 3. März 2026\nNetto 1.000,00 €\nGesamt 1.190,00 €"
SCHEMA = {"vendor": "text", "date": "date", "total": "number"}
ISSUER = {"vendor": "issuer"}


async def extracted(tmp_path, *replies, text=INVOICE, schema=SCHEMA):
    model = Replies(*replies)
    step = make_step(tmp_path, {"in.txt": text}, model.model)
    return json.loads(await call(extract, step, path="in.txt", schema=schema)), step, model


async def tabled(tmp_path, files, *replies, name="small", **args):
    model = Replies(*replies)
    step = make_step(tmp_path, files, replace(model.model, name=name))
    return (await call(extract_table, step, **args)).decode(), step, model


async def test_values_are_read_as_the_source_has_them(tmp_path):
    reply = {"vendor": "müller gmbh", "date": "2026-03-03", "total": "1.190,00 €"}
    found, step, _ = await extracted(tmp_path, ISSUER, reply)
    assert (found, step.warnings) == ({"vendor": "Müller GmbH", "date": "2026-03-03", "total": 1190}, [])
    assert (step.evidence[2].place, step.evidence[2].quotation) == ("line 4", "Gesamt 1.190,00 €")


async def test_a_made_up_value_is_asked_for_again_and_then_left_out(tmp_path):
    first = {"vendor": "Acme", "date": "3. März 2026", "total": "1200"}
    found, step, model = await extracted(tmp_path, ISSUER, first, {"vendor": "Acme", "total": "1.190,00"})
    assert found == {"vendor": None, "date": "2026-03-03", "total": 1190}
    assert step.warnings == ["in.txt: vendor not found."]
    assert "1.190,00" in model.calls[2].json_schema["properties"]["total"]["enum"]


@pytest.mark.parametrize(
    ("place", "day"),
    [
        ({"town": "Leeds", "country": "GB"}, "2026-04-03"),
        ({"town": "Leeds", "country": "US"}, "2026-03-04"),
        ({"town": "Paris", "country": "FR"}, "03/04/2026"),
        ({"town": "Leeds", "country": "England"}, "03/04/2026"),
        ("no JSON", "03/04/2026"),
    ],
)
async def test_a_date_with_two_readings_follows_the_issuers_country_or_stays_as_written(tmp_path, place, day):
    replies = {"date": "date"}, {"date": "03/04/2026"}, place
    found, step, _ = await extracted(tmp_path, *replies, text="Leeds, 03/04/2026", schema=["date"])
    assert found == {"date": day} and ("date_order" in str(step.warnings)) == ("/" in day)


async def test_a_reference_number_is_not_taken_for_a_date(tmp_path):
    text, replies = "Bill K2026031200255\n13.03.2026", [{"date": "K2026031200255"}, {"date": "13.03.2026"}]
    assert (await extracted(tmp_path, *replies, text=text, schema={"date": "date"}))[0] == {"date": "2026-03-13"}


@pytest.mark.parametrize(("second", "value", "warnings"), [("45.90", 45.9, 0), ("20", 20, 1)])
async def test_a_rate_that_stands_before_an_amount_is_asked_for_again(tmp_path, second, value, warnings):
    replies = {"vat": "20%"}, {"vat": second}
    found, step, _ = await extracted(tmp_path, *replies, text="Net 229.50\nVAT (20 %) 45.90", schema={"vat": "number"})
    assert (found, len(step.warnings)) == ({"vat": value}, warnings)


async def test_a_json_schema_can_hold_lists_and_require_fields(tmp_path):
    amounts = {"type": "array", "items": {"type": "number"}}
    schema = {"properties": {"amounts": amounts, "iban": {"type": "string"}}}
    replies = {"iban": "text"}, {"amounts": ["1.000,00", "7", "1.190,00"], "iban": None}
    assert (await extracted(tmp_path, *replies, schema=schema))[0] == {"amounts": [1000, 1190], "iban": None}
    with pytest.raises(PlanloopError, match=r"found no iban in in\.txt"):
        await extracted(tmp_path, replies[1], schema=schema | {"required": ["iban"]})


@pytest.mark.parametrize(
    ("mistake", "doubt"),
    [({"vendor": "TAX INVOICE"}, "heading"), ({"vendor": "Birch Ltd"}, "recipient")],
)
async def test_a_heading_or_the_customer_as_the_vendor_is_asked_again_and_then_doubted(tmp_path, mistake, doubt):
    first = {"kind of document": "Tax invoice", "addressed to": "Birch Ltd"} | mistake
    document = {"text": "TAX INVOICE\nBill to: Birch Ltd\nAlder & Co", "schema": ["vendor"]}
    _, step, _ = await extracted(tmp_path, ISSUER, first, mistake, **document)
    assert step.warnings == [f"in.txt: vendor may be the document's {doubt}."]
    found, step, _ = await extracted(tmp_path, first, {"vendor": "Alder & Co"}, **document)
    assert (found, step.warnings) == ({"vendor": "Alder & Co"}, [])


@pytest.mark.parametrize(
    ("text", "kind", "wrong", "entry"),
    [
        ("Your order of 3 May 2026\nIssued: 20 May 2026", "date", "3 May 2026", "Issued: 20 May 2026"),
        (
            "|Ort|Bestellt|Datum|\n|-|-|-|\n|Ulm|23.05.2026|25.05.2026|",
            "date",
            "23.05.2026",
            "Datum 25.05.2026",
        ),
        ("Contract no.   C-881\nInvoice no.   R-0042\nTotal 1,200.00", "text", "C-881", "Invoice no. R-0042"),
    ],
)
async def test_a_value_with_a_rivals_label_is_asked_again_and_then_doubted(tmp_path, text, kind, wrong, entry):
    right, name = entry.split(maxsplit=1 + (kind == "text"))[-1], f"invoice {kind}"
    schema = {"properties": {name: {"type": "string", "format": kind}}}

    async def warnings(*replies):
        return (await extracted(tmp_path, *replies, text=text, schema=schema))[1].warnings

    kinds = [{name: "text"}] * (kind == "text")
    [warning] = await warnings(*kinds, {name: wrong}, {"entry": entry}, {name: wrong})
    assert "is labelled" in warning and f'may rather be "{entry}"' in warning
    assert await warnings({name: wrong}, {"entry": entry}, {name: right}) == []
    assert await warnings({name: right}, {"entry": entry}) == []
    assert "may be another" in (await warnings({name: wrong}, {"entry": None}, {name: wrong}))[0]


async def test_a_value_under_the_fields_own_name_needs_no_second_opinion(tmp_path):
    document = {"text": "Date: 3 May 2026\nDue date: 20 May 2026", "schema": {"date": "date"}}
    _, step, model = await extracted(tmp_path, {"date": "3 May 2026"}, **document)
    assert (step.warnings, len(model.calls)) == ([], 1)


@pytest.mark.parametrize(
    ("find", "text", "given", "value"),
    [
        ("number", "Notice is sixty days.", "sixty", 60),
        ("number", "Notice is Sixty days.", "60", 60),
        ("number", "Frist: sechzig Tage", "sechzig Tage", 60),
        ("number", "one hundred and twenty-five seats", "125", 125),
        ("number", "Notice is sixty days.", "6", None),
        ("number", "$1,250.50 a month for twelve months", "1,250.50 * 12", 15006),
        ("number", "Net 200.00, tax 19%", "200.00 * 19%", 38),
        ("number", "Net 200.00, rebate -15.00", "200.00 - 15.00", 185),
        ("number", "$850 a month", "850 * 12", None),
        ("number", "850 and 0", "850 / 0", None),
        ("number", "Total Rs.450.00", "Rs.450.00", 450),
        ("number", "Balance ($1,200.00)", "1,200.00", -1200),
        ("number", "Summe 12 500,00", "12 500,00", 12500),
        ("number", "A loan of $1.5 million.", "1.5", 1_500_000),
        ("number", "Kredit: 1,5 Millionen Euro", "1500000", 1_500_000),
        ("text", "Cafe\u0301 Rene\u0301", "Café René", "Café René"),
        ("date", "05 MAR 18 10:15", "05 MAR 18", "2018-03-05"),
        ("date", "on the 1st of May 2026", "2026-05-01", "2026-05-01"),
        ("date", "03/04/2026, due 20/04/2026", "03/04/2026", "2026-04-03"),
        ("date", "03/04/2026", "2026-05-04", None),
        ("text", "Northern Tai1oring House", "Northern Tailoring House", "Northern Tai1oring House"),
        ("text", "Ref INV-2026-000417", "INV-2026-000418", None),
        ("currency", "Total 5,00€", "€", "EUR"),
        ("currency", "Total £5", "GBP", "GBP"),
        ("currency", "Total US$5", "US$", "USD"),
        ("currency", "Total 5 euros", "EUR", "EUR"),
        ("currency", "Total £5", "EUR", None),
    ],
)
def test_a_value_counts_only_if_the_source_holds_it(find, text, given, value):
    cell = getattr(Source(Document(pages=[text]), Settings()), f"find_{find}")(given)
    assert (cell and (cell.value, cell.doubt)) == (value and (value, None))


@pytest.mark.parametrize(("country", "code", "is_doubted"), [("CA", "CAD", False), ("", "USD", True)])
def test_a_shared_sign_is_read_by_the_country(country, code, is_doubted):
    source = Source(Document(pages=["Total $5"]), Settings())
    source.country = country
    cell = source.find_currency("$")
    assert (cell.value, bool(cell.doubt)) == (code, is_doubted)


def test_a_range_is_doubted_and_an_open_decimal_mark_follows_the_country():
    source = Source(Document(pages=["10-15 days, for 1.200"]), Settings())
    assert source.find_number("10-15").doubt and source.find_number("1.200").doubt and source.needs_country
    source.country = "DE"
    assert (source.find_number("1.200").value, source.find_number("1.200").doubt) == (1200, None)


def test_a_label_stays_beside_its_value_in_whatever_order_they_were_drawn():
    canvas = Canvas(data := io.BytesIO())
    for x, texts in ((50, ["Invoice no:", "Order no:"]), (300, ["A-17", "PO-9", "(by phone)"])):
        for row, text in enumerate(texts):
            canvas.drawString(x, 700 - 16 * row, text)
    canvas.save()
    assert laid_out(data.getvalue(), "a.pdf") == ["Invoice no: | A-17\nOrder no: | PO-9\n| (by phone)"]


async def test_a_folder_gives_a_typed_table_and_names_what_went_wrong(tmp_path):
    files = {"in/a.txt": "Paid 9.50 on 2026-01-05", "in/b.txt": "Paid 7", "in/c.pdf": b"%PDF-1", "in/d.txt": "Odd"}
    kinds, a, b = {"day": "date", "sum": "amount"}, {"day": "2026-01-05", "sum": "9.50"}, {"day": None, "sum": "7"}
    text, step, _ = await tabled(tmp_path, files, kinds, a, b, "no JSON", path="in", columns=["File", "day", "sum"])
    assert text.splitlines() == [
        "file,day,sum,review",
        "in/a.txt,2026-01-05,9.5,",
        "in/b.txt,,7,day not found",
        'in/d.txt,,,"day, sum could not be read by the model"',
    ]
    assert step.table.kinds == ["text", "date", "number", "text"]
    assert "in/c.pdf" in step.warnings[0] and "in/b.txt (day not found)" in step.warnings[1]
    assert (step.evidence[0].rows_used, step.evidence[0].rows_total) == (2, 4)


async def test_only_changed_documents_are_read_again_until_the_model_changes_or_the_task_is_deleted(tmp_path):
    args = {"path": "*.txt", "columns": ["n"], "types": {"n": "number"}}
    await tabled(tmp_path, {"a.txt": "1 egg", "b.txt": "2 eggs"}, {"n": "1"}, {"n": "2"}, **args)
    files = {"renamed.txt": "1 egg", "b.txt": "3 eggs"}
    text, step, model = await tabled(tmp_path, files, {"n": "3"}, quotations=True, **args)
    assert text.split() == [
        "file,n,n",
        "source",
        "b.txt,3,line",
        "1:",
        "3",
        "eggs",
        "renamed.txt,1,line",
        "1:",
        "1",
        "egg",
    ]
    assert len(model.calls) == 1
    assert len((await tabled(tmp_path, files, {"n": "3"}, {"n": "1"}, name="large", **args))[2].calls) == 2
    remove_files_of(step.settings, step.task_id)
    assert not list((step.settings.cache / "answers").iterdir())


async def test_documents_that_hold_none_of_the_fields_give_no_table(tmp_path):
    args = {"path": ["a.txt"], "columns": ["n"], "types": {"n": "number"}}
    _, step, _ = await tabled(tmp_path, {"a.txt": "No eggs"}, {"n": None}, **args)
    assert step.nothing and step.table is None


async def test_a_figure_that_the_model_passes_over_beside_its_label_is_asked_for_again(tmp_path):
    schema = {"Gesamt": "number", "Rabatt": "number"}
    found, step, model = await extracted(tmp_path, dict.fromkeys(schema), {"Gesamt": "1.190,00"}, schema=schema)
    assert found == {"Gesamt": 1190, "Rabatt": None} and list(model.calls[1].json_schema["properties"]) == ["Gesamt"]
    assert model.calls[1].json_schema["properties"]["Gesamt"] == {"enum": ["1.190,00"]}
    assert step.warnings == ["in.txt: Gesamt was found only at a second look; Rabatt not found."]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Bill to: | From:\nBirch Ltd | Alder & Co", ["Bill to"]),
        ("From | To\nAlder & Co | Birch Ltd", ["To", "Alder & Co"]),
        ("Invoice\nCustomer: Birch Ltd", ["Customer"]),
        ("Billed to\nBirch Ltd\nNo. 4\nBirch Ltd", ["Billed to"]),
    ],
)
def test_a_names_labels_stand_before_or_above_it(text, labels):
    assert labels_of("Birch Ltd", text) == labels


@pytest.mark.parametrize(("party", "is_doubted"), [("recipient", True), ("issuer", False), ("none", False)])
async def test_a_vendor_under_the_customers_label_is_doubted(tmp_path, party, is_doubted):
    replies = Replies(ISSUER, {"vendor": "Birch Ltd", "addressed to": "Alder & Co"}, which_party=party)
    step = make_step(tmp_path, {"in.txt": "Bill to: | From:\nBirch Ltd | Alder & Co"}, replies.model)
    await call(extract, step, path="in.txt", schema=["vendor"])
    assert step.warnings == ['in.txt: vendor is labelled "Bill to", so it may be the recipient.'] * is_doubted


def test_a_figure_out_of_a_code_is_doubted():
    source = Source(Document(pages=["No. Q-2291, EUR 48"]), Settings())
    assert source.find_number("Q-2291").doubt == 'is only a part of "Q-2291"' and not source.find_number("EUR 48").doubt


TILL = "Kiosk 14:05 23/05/26\nTotal sales  8.51\nTo pay  8.50\nCash  20.00\nRate  Net  Tax\nTotal  7.09  1.42"


@pytest.mark.parametrize(("first", "total"), [("20.00", 8.51), ("7.09", 8.51), ("8.50", 8.5)])
async def test_an_amount_with_another_label_than_the_fields_is_looked_for_again(tmp_path, first, total):
    replies = {"total": first}, {"entry": "Total sales 8.51"}, {"total": "8.51"}
    found, step, model = await extracted(tmp_path, *replies, text=TILL, schema={"total": "number"})
    is_rounded = first == "8.50"
    assert found == {"total": total} and len(model.calls) == (1 if is_rounded else 3)
    assert step.warnings == ["in.txt: total was found only at a second look."] * (not is_rounded)


@pytest.mark.parametrize(("verdict", "is_doubted"), [("no", True), ("yes", False)])
async def test_an_amount_that_stands_in_for_a_missing_one_is_doubted(tmp_path, verdict, is_doubted):
    step = make_step(tmp_path, {"in.txt": TILL}, Replies({"deposit": "20.00"}, same_amount=verdict).model)
    await call(extract, step, path="in.txt", schema={"deposit": "number"})
    assert step.warnings == ['in.txt: deposit is labelled "Cash", so it may be something else.'] * is_doubted


@pytest.mark.parametrize(("meant", "day"), [("own", "2026-05-23"), ("other", None)])
async def test_only_the_documents_own_date_is_looked_for_again_after_a_null(tmp_path, meant, day):
    replies = Replies({"day": None, "cash": "20.00"}, {"day": "23/05/26"}, which_date=meant)
    step = make_step(tmp_path, {"in.txt": TILL}, replies.model)
    found = json.loads(await call(extract, step, path="in.txt", schema={"day": "date", "cash": "number"}))
    assert found["day"] == day and len(replies.calls) == 1 + bool(day)


def test_labels_side_by_side_each_get_the_value_below():
    canvas = Canvas(data := io.BytesIO())
    for x, texts in ((50, ["Bill to:", "Birch Ltd", "Ely"]), (300, ["From:", "Alder & Co", "Hull"])):
        for row, text in enumerate(texts):
            canvas.drawString(x, 700 - 16 * row, text)
    canvas.save()
    assert laid_out(data.getvalue(), "a.pdf") == ["Bill to: Birch Ltd | From: Alder & Co\nEly | Hull"]


@pytest.mark.parametrize(("verdict", "offered"), [("no", ["8.51"]), ("yes", ["8.51", "20.00"])])
async def test_an_amount_that_its_label_rules_out_is_not_offered_again(tmp_path, verdict, offered):
    replies = Replies({"total": "20.00"}, {"entry": "Total sales 8.51"}, {"total": "8.51"}, same_amount=verdict)
    await call(extract, make_step(tmp_path, {"in.txt": TILL}, replies.model), path="in.txt", schema={"total": "number"})
    assert replies.calls[-1].json_schema["properties"]["total"] == {"enum": offered}


@pytest.mark.parametrize("line", ["VAT  8.00", "VAT 20%  EUR 8.00", "The VAT of 8.00 is due at once", "VAT | 8.00"])
async def test_an_amount_under_the_fields_own_name_has_no_rival(tmp_path, line):
    document = {"text": f"{line}\nTotal with VAT  48.00", "schema": {"vat": "number"}}
    found, step, model = await extracted(tmp_path, {"vat": "8.00"}, **document)
    assert (found, step.warnings, len(model.calls)) == ({"vat": 8}, [], 1)
