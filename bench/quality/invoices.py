"""Invoices from a seed, in several languages, layouts and file formats, with the fields that they hold."""

from datetime import date, timedelta
from random import Random

from tests.support import documents

_FIRMS = "Alder Brook Cinder Dovetail Ember Fenwick Granite Harbour Isling Juniper Kiln Larch Marlow Norcott Orchard"
_TRADES = ("Printing Ltd", "Logistics GmbH", "Studio", "& Sons", "Supplies Inc.", "Conseil SARL")
_GOODS = ("Paper, A4", "Consulting", "Delivery", "Toner", "Hosting", "Repair work", "Desk lamp")
_LABELS = {
    "en": ("INVOICE", "Invoice no.", "Invoice date", "Due date", "Bill to", "Subtotal", "VAT 20%", "Total due"),
    "us": ("Invoice", "Invoice #", "Issued", "Pay by", "Customer", "Net", "Sales tax", "Amount due"),
    "de": ("Rechnung", "Rechnungsnr.", "Rechnungsdatum", "Zahlbar bis", "An", "Netto", "MwSt.", "Gesamtbetrag"),
    "fr": ("Facture", "Facture n°", "Date", "Échéance", "Client", "Total HT", "TVA", "Total TTC"),
}
_DAYS = {"en": "{0.day} {0:%B %Y}", "us": "{0:%b} {0.day}, {0:%Y}", "de": "{0:%d.%m.%Y}", "fr": "{0:%Y-%m-%d}"}
_FORMATS = ((".pdf", documents.pdf), (".docx", documents.word), (".pdf", documents.pdf), (".html", documents.page))


def _money(amount: float, language: str) -> str:
    written = f"{amount:,.2f}"
    if language in ("en", "us"):
        return f"{'£' if language == 'en' else '$'}{written}"
    return written.translate(str.maketrans(",.", ".," if language == "de" else " ,")) + " EUR"


def invoice(random: Random, index: int) -> tuple[str, bytes, dict[str, str | float]]:
    """Its file's name, the file, and its vendor, number, date and total."""
    language = random.choice(list(_LABELS))
    title, number_label, dated, due, buyer, net_label, tax_label, total_label = _LABELS[language]
    vendor = f"{random.choice(_FIRMS.split())} {random.choice(_TRADES)}"
    number = random.choice(["INV-{:04}", "2026/{:03}", "{:06}", "A{}-B"]).format(random.randint(1, 999))
    day = date(2026, 1, 1) + timedelta(random.randrange(300))
    issued, payable = (_DAYS[language].format(each) for each in (day, day + timedelta(30)))
    items = [(name, random.randint(1, 9), random.randint(500, 60_000) / 100) for name in random.sample(_GOODS, 3)]
    net = sum(count * price for _, count, price in items)
    total = round(net + (tax := round(net * 0.2, 2)), 2)

    seller = [vendor, f"{random.randint(1, 90)} Mill Lane"]
    customer = [f"{buyer}: Tern Cycles Ltd", f"PO {random.randint(10_000, 99_999)}"]
    heads = (
        [*seller, title, f"{number_label}: {number}", f"{dated}: {issued}", f"{due}: {payable}", *customer],
        [title, f"{number_label}\t{dated}\t{due}", f"{number}\t{issued}\t{payable}", *seller, *customer],
        [f"{title} {number}", *customer, f"{due}\t{payable}", f"{dated}\t{issued}"],
    )
    lines = list(head := random.choice(heads))
    lines += [
        f"{name}\t{count} x {_money(price, language)}\t{_money(count * price, language)}"
        for name, count, price in items
    ]
    lines += [
        f"{label}\t{_money(amount, language)}"
        for label, amount in ((net_label, net), (tax_label, tax), (total_label, total))
    ]
    lines += [] if vendor in head else [" · ".join(seller)]
    suffix, write = _FORMATS[index % len(_FORMATS)]
    fields = {"vendor": vendor, "number": number, "date": day.isoformat(), "total": total}
    return f"{index + 1:02}{suffix}", write(lines), fields
