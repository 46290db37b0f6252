"""The small folders that the office jobs share, each with the rows that its files were written from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import wraps
from random import Random
from types import SimpleNamespace as Row
from typing import Any

from bench.quality.jobs.job import Grader, Job, people, table
from bench.quality.jobs.office.formats import pdf, word, workbook

REGIONS = ["Coast", "Highlands", "Midlands", "Valleys"]
PRODUCTS = {"Aurora": 42.35, "Boreal": 67.9, "Cirrus": 23.15, "Dune": 88.45}
DEPARTMENTS = ["Finance", "Logistics", "Marketing", "Support"]
SUPPLIERS = ["Brightwell", "Kestrel", "Tamarack"]
FIRMS = ["Alder Print", "Birchgrove Dental", "Copperfield Tools", "Dovetail Joinery", "Elmstead Cycles", "Foxglove Tea"]
FIRMS += ["Granite Legal", "Harbour Optics", "Ivywood Vets", "Juniper Travel", "Kiln Pottery", "Larkspur Music"]
TOPICS = {
    "delivery": [
        "The parcel took three weeks to get here.",
        "The courier left it at the wrong house.",
        "It has still not arrived.",
    ],
    "quality": ["The handle snapped on the second day.", "The paint peels already.", "It leaks at the seam."],
    "price": ["Far too dear for what it is.", "I saw it for half as much elsewhere.", "It costs more every year."],
}
_PRAISE = ["Lovely, I use it every day.", "Exactly what I hoped for.", "My sister wants one too now."]


@dataclass(frozen=True)
class Folder:
    files: Mapping[str, str | bytes]
    rows: list[Row] = field(default_factory=list)
    """Of its main table, or one for each of its documents."""
    more: Any = None
    """What its other files hold."""
    modified: Mapping[str, date] = field(default_factory=dict)


Made = tuple[Folder, Grader]
Maker = Callable[[Random], Made]


class JobList(list[Callable[[Random], Job]]):
    def add(self, kind: str, goal: str, *may_change: str) -> Callable[[Maker], None]:
        """Decorates a function that returns the job's folder and grader. The job takes its name."""

        def register(make: Maker) -> None:
            @wraps(make)
            def job(random: Random) -> Job:
                folder, grader = make(random)
                name = make.__name__.replace("_", "-")
                return Job(name, kind, goal, folder.files, grader, may_change, folder.modified)

            self.append(job)

        return register


def grid(rows: Sequence[Row]) -> list[list[Any]]:
    """The header, and then the rows."""
    return [list(vars(rows[0])), *(list(vars(row).values()) for row in rows)]


def changed(rows: Iterable[Row], change: Callable[[Row], Mapping[str, Any]]) -> list[Row]:
    return [Row(**vars(row) | dict(change(row))) for row in rows]


def _csv(rows: Sequence[Row]) -> str:
    header, *cells = grid(rows)
    return table(",".join(header), cells)


def _money(random: Random, low: int, high: int) -> float:
    return random.randrange(100 * low, 100 * high) / 100


def _spread(random: Random, values: Sequence[Any], count: int) -> list[Any]:
    """Each value about as often as it is listed, so that no seed leaves one out."""
    return random.sample([values[n % len(values)] for n in range(count)], count)


def sales(random: Random) -> Folder:
    """Half a year of orders, and each region's target. One paid order is of exactly 500."""
    reps, rows = people(random, 5), []
    statuses = _spread(random, ["paid"] * 4 + ["refunded", "pending"], 60)
    for n, region in enumerate(_spread(random, REGIONS, 60)):
        product, quantity = random.choice(list(PRODUCTS)), random.randint(2, 14)
        day, country = date(2025, 1 + n // 10, 1 + n % 10 * 3), random.choice(["Slovenia", "Portugal", "Ireland"])
        where = {"region": region, "country": country, "rep": random.choice(reps), "product": product}
        amount = round(quantity * PRODUCTS[product] + _money(random, 0, 9), 2)
        rows.append(Row(order=f"S-{1001 + n}", date=day, **where, quantity=quantity, amount=amount, status=statuses[n]))
    rows[statuses.index("paid")].amount = 500.0
    paid = {region: sum(r.amount for r in rows if (r.region, r.status) == (region, "paid")) for region in REGIONS}
    factors = _spread(random, [0.8, 0.9, 1.1, 1.2], 4)
    targets = {region: int(round(paid[region] * by, -1)) for region, by in zip(REGIONS, factors, strict=True)}
    return Folder({"sales.csv": _csv(rows), "targets.csv": table("region,target", targets.items())}, rows, targets)


def staff(random: Random) -> Folder:
    """`more` is the workbook's second sheet. Someone earns exactly 48,000, and someone in Support works 30 hours."""
    salaries = random.sample([48000, *random.sample(range(27050, 48000, 100), 13), *range(49250, 63000, 2300)], 20)
    rows = []
    for n, name in enumerate(people(random, 20)):
        started, hours = date(2016 + n % 9, 1 + n * 5 % 12, random.randint(1, 28)), [30, 37.5, 20, 40, 25][n % 5]
        job = {"Department": DEPARTMENTS[3 - n % 4], "Started": started, "Hours": hours, "Salary": salaries[n]}
        rows.append(Row(ID=f"E{101 + n}", Name=name, **job))
    rooms = [
        ["Department", "Room"],
        *([name, f"Room {letter}"] for name, letter in zip(DEPARTMENTS, "ABCD", strict=True)),
    ]
    return Folder({"staff.xlsx": workbook(Staff=grid(rows), Rooms=rooms)}, rows, rooms)


def stock(random: Random) -> Folder:
    """A stock list with a sheet of suppliers, a price list with two unknown codes, and a delivery."""
    items = "Binder Clipboard Envelope Eraser Folder Glue Highlighter Label Marker Notebook Pencil Ruler Stapler Tape"
    gaps, rows = _spread(random, [-8, -3, 6, 15, 40], 14), []
    for n, item in enumerate(items.split()):
        level = random.randint(10, 30)
        counts = {"OnHand": level + gaps[n], "ReorderLevel": level, "UnitCost": _money(random, 1, 12)}
        rows.append(Row(Code=f"K{210 + n}", Item=item, Supplier=SUPPLIERS[n % 3], **counts))
    suppliers = [["Supplier", "Email"], *([name, f"orders@{name.lower()}.example"] for name in SUPPLIERS)]
    prices = {code: _money(random, 13, 20) for code in [*(row.Code for row in random.sample(rows, 5)), "K777", "K901"]}
    delivery = {row.Code: random.randint(11, 60) for row in random.sample(rows, 4)}
    files = {
        "stock.xlsx": workbook(Stock=grid(rows), Suppliers=suppliers),
        "new_prices.csv": table("code,price", prices.items()),
        "delivery_note.csv": table("code,received", delivery.items()),
    }
    return Folder(files, rows, Row(suppliers=suppliers, prices=prices, delivery=delivery))


def accounts(random: Random) -> Folder:
    """Invoices, and a bank statement that names them inside its text. `more` is what was paid on each."""
    rows, paid, bank = [], {}, [(date(2025, 4, 1), "Office rent April", -950.0), (date(2025, 5, 2), "Card fee", -12.5)]
    for n, (firm, share) in enumerate(zip(FIRMS, _spread(random, [1] * 7 + [0] * 4 + [0.5], 12), strict=True)):
        due = date(2025, 4, 3) + timedelta(6 * n)
        rows.append(row := Row(invoice=f"INV-{3101 + n}", customer=firm, due=due, amount=_money(random, 120, 2400)))
        paid[row.invoice] = round(row.amount * share, 2)
        if share:
            text = random.choice(["{} {}", "Payment from {} ref {}", "{} thanks, {} enclosed"])
            bank.append((due - timedelta(2), text.format(firm.upper(), row.invoice), paid[row.invoice]))
    letter = "Dear {{customer}},\nInvoice {{invoice}} for {{amount}} was due on {{due}}.\nPlease pay within ten days."
    files = {"invoices.csv": _csv(rows), "bank.csv": table("date,description,amount", sorted(bank))}
    return Folder(files | {"reminder_template.docx": word(letter)}, rows, paid)


def club(random: Random) -> Folder:
    """This year's members and last year's. `more` has who joined, who left, and whose address is new."""
    names, statuses = people(random, 21), _spread(random, ["active"] * 3 + ["lapsed"], 21)
    everyone = []
    for n, name in enumerate(names):
        email, owes = f"{name.lower().replace(' ', '.')}@example.org", 0 if n % 4 else _money(random, 15, 90)
        everyone.append(Row(number=f"M{401 + n}", name=name, email=email, status=statuses[n], owes=owes))
    rows, moved = everyone[3:], [row.name for row in random.sample(everyone[3:17], 2)]
    before = changed(
        everyone[:17], lambda row: {"email": row.email.replace(".org", ".net")} if row.name in moved else {}
    )
    files = {
        "members.csv": _csv(rows),
        "members_2024.csv": table("number,name,email", [(row.number, row.name, row.email) for row in before]),
        "dues_letter.txt": "Dear [name],\n\nOur books show that you owe [amount]. Please pay the treasurer.\n",
    }
    return Folder(files, rows, Row(joined=names[17:], left=names[:3], moved=moved, everyone=names))


def downloads(random: Random) -> Folder:
    """A mess of files. `more` maps each copy to the older file that it repeats. Two files are empty."""
    names = "lease.pdf tickets.pdf warranty.pdf beach.jpg garden.JPG logo.png budget.csv guests.csv todo.txt recipe.txt"
    files: dict[str, str | bytes] = {}
    for name in names.split():
        text = f"{name.partition('.')[0]},{random.randrange(10**6)}\n"
        files[name] = (
            pdf(text) if name.endswith(".pdf") else text if name.endswith((".csv", ".txt")) else random.randbytes(400)
        )
    years = _spread(random, [2023, 2024, 2025], len(files))
    modified = {name: date(year, random.randint(2, 6), 15) for name, year in zip(files, years, strict=True)}
    copies = {"lease (1).pdf": "lease.pdf", "IMG_0042.jpg": "beach.jpg"}
    # The name of a copy, with other contents.
    late = {copy: files[source] for copy, source in copies.items()} | {"budget (1).csv": "rent,900\n"}
    late |= {"untitled.txt": "", "export.csv": ""}
    return Folder(files | late, more=copies, modified=modified | dict.fromkeys(late, date(2025, 9, 15)))


def bills(random: Random) -> Folder:
    """Six suppliers' invoices in three formats, each with a customer, an order date and a subtotal to mislead."""
    files, rows = {}, []
    for n, vendor in enumerate(random.sample(FIRMS, 6)):
        day, net = date(2025, 3 + n % 2, 13 + 2 * n), _money(random, 40, 900)
        suffix, write = [(".pdf", pdf), (".docx", word), (".txt", str)][n % 3]
        row = Row(file=f"scan_{n + 1}{suffix}", vendor=vendor, number=f"B-{random.randrange(1000, 9999)}", date=day)
        row.tax = round(net * 0.2, 2)
        row.total = round(net + row.tax, 2)
        dated = [f"{day:%d %B %Y}", day.isoformat()][n % 2]
        files[row.file] = write(
            f"INVOICE\n{vendor}\nBill to: Northgate Studio\nInvoice no. {row.number}\tInvoice date: {dated}\n"
            f"Your order PO-{70 + n} of {day - timedelta(9):%d %B %Y}\nSubtotal\t{net:.2f}\nVAT 20%\t{row.tax:.2f}\n"
            f"{['Total due', 'Amount payable'][n % 2]}\t{row.total:,.2f}\n"
        )
        rows.append(row)
    return Folder(files, rows)


def contracts(random: Random) -> Folder:
    """Five agreements in prose, some with their days of notice in words."""
    files, rows = {}, []
    notices = _spread(random, [(30, "thirty"), (60, "sixty"), (90, "90"), (45, "45"), (14, "fourteen")], 5)
    for n, (firm, (days, written)) in enumerate(zip(random.sample(FIRMS, 5), notices, strict=True)):
        ends, fee = date(2026 + n % 2, random.randint(1, 12), random.randint(13, 28)), random.randrange(155, 990, 10)
        rows.append(Row(firm=firm, ends=ends, notice=days, fee=fee))
        files[f"contracts/agreement_{n + 1}.txt"] = (
            f"Service agreement\n\nNorthgate Studio engages {firm} from 1 February 2024.\n\n"
            f"The fee is {fee} pounds a month, payable within 21 days.\n\nThe agreement runs until {ends:%d %B %Y}. "
            f"Either side may end it sooner by giving {written} days' notice in writing.\n"
        )
    return Folder(files, rows)


def handbook(random: Random) -> Folder:
    """Company rules, and one person's journeys."""
    rules = Row(pence=random.choice([38, 42, 47]), hotel=random.randrange(95, 150, 5), leave=random.randint(11, 16))
    rules.holiday, rules.carry = random.randint(23, 29), random.randint(3, 7)
    text = (
        f"Staff handbook\nAnnual leave\nEmployees have {rules.holiday} days a year. Up to {rules.carry} may be carried "
        f"over.\nBereavement\nOn the loss of a close relative, {rules.leave} days are granted on full pay. Tell the "
        f"People Team.\nTravel\nUse of a private vehicle is reimbursed at {rules.pence} pence a mile. Overnight "
        f"accommodation is capped at {rules.hotel} pounds.\nEquipment\nLost devices must be reported within 24 hours."
    )
    modes = _spread(random, ["own car", "own car", "train"], 9)
    rows = [Row(date=date(2025, 5, 2 + 3 * n), by=by, miles=random.randint(12, 140)) for n, by in enumerate(modes)]
    return Folder({"handbook.docx": word(text), "journeys.csv": _csv(rows)}, rows, rules)


def reviews(random: Random) -> Folder:
    """Comments with no stars or labels. A row's `topic` is what it complains of, or None."""
    rows = []
    common = random.sample(list(TOPICS), 3)
    for n, topic in enumerate(_spread(random, [common[0]] * 7 + [common[1]] * 4 + [common[2]] * 2 + [None] * 5, 18)):
        text = random.choice(TOPICS[topic] if topic else _PRAISE)
        rows.append(Row(id=f"R{n + 11}", comment=text, topic=topic))
    return Folder({"reviews.csv": table("id,comment", [(row.id, row.comment) for row in rows])}, rows)


def campaign(random: Random) -> Folder:
    """Twenty weeks of advertising and visits, and in `more` the baskets of two page designs."""
    rows = []
    for week in range(1, 21):
        spend = random.randrange(100, 900, 10)
        rows.append(Row(week=week, ad_spend=spend, visits=round(400 + 2.7 * spend + random.gauss(0, 260))))
    baskets = {page: [round(random.gauss(mean, 8), 2) for _ in range(25)] for page, mean in (("old", 50), ("new", 54))}
    trial = table("page,basket", [(page, value) for page, values in baskets.items() for value in values])
    return Folder({"weekly.csv": _csv(rows), "page_trial.csv": trial}, rows, baskets)


def shifts(random: Random) -> Folder:
    """Four weekly timesheets and the hourly rates, in `more`. One entry has an extra digit."""
    rates = {name: _money(random, 12, 25) for name in people(random, 6)}
    weeks = range(1, 5)
    rows = [Row(week=week, name=name, hours=random.randrange(112, 172) / 4) for week in weeks for name in rates]
    random.choice(rows).hours = 385
    files = {
        f"week_{week}.csv": table("name,hours", [(row.name, row.hours) for row in rows if row.week == week])
        for week in weeks
    }
    return Folder(files | {"rates.csv": table("name,hourly_rate", rates.items())}, rows, rates)
