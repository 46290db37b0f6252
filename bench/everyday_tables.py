"""The tuning set's jobs on tables: large ones, related ones, many of one shape, and files to make from them."""

import statistics
from collections import Counter
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from everyday_job import Job, both, declines, draws, people, saves, says, table, totals

_CITIES = ["Bristol", "Cardiff", "Dundee", "Exeter", "Leeds", "Norwich", "Oxford", "York"]
_CATEGORIES = ["Garden", "Kitchen", "Lighting", "Office", "Toys"]


def _day(random: Random) -> date:
    return date(2025, 1, 1) + timedelta(random.randrange(365))


class _Order(NamedTuple):
    day: date
    customer: str
    city: str
    category: str
    value: float
    status: str


def _shop(random: Random) -> tuple[dict[str, str], list[_Order], list[str]]:
    """Three related tables, their orders spelled out, and the customers who have none."""
    customers = [(100 + n, name, random.choice(_CITIES)) for n, name in enumerate(people(random, 150))]
    products = [(f"P{n:03}", f"Item {n}", _CATEGORIES[n % 5], random.randint(200, 9000) / 100) for n in range(60)]
    idle = random.sample(customers, 4)
    buyers = [customer for customer in customers if customer not in idle]
    rows, orders = [], []
    for number in range(6000):
        (key, name, city), (sku, _, category, price) = random.choice(buyers), random.choice(products)
        day, quantity = _day(random), random.randint(1, 6)
        status = random.choices(["delivered", "returned", "cancelled"], [8, 1, 1])[0]
        rows.append((number + 1, day, key, sku, quantity, status))
        orders.append(_Order(day, name, city, category, quantity * price, status))
    files = {
        "customers.csv": table("id,name,city", customers),
        "products.csv": table("sku,name,category,unit_price", products),
        "orders.csv": table("order_id,order_date,customer_id,sku,quantity,status", rows),
    }
    return files, orders, [name for _, name, _ in idle]


def _expenses(random: Random) -> tuple[dict[str, str], list[tuple[date, str, str, str, float]]]:
    staff = people(random, 40)
    departments, kinds = ["Finance", "Legal", "Marketing", "Research", "Support"], ["Travel", "Meals", "Software"]
    rows = [
        (_day(random), random.choice(staff), random.choice(departments), random.choice(kinds), cents / 100)
        for cents in random.choices(range(500, 250_000), k=8000)
    ]
    written = [(f"{day:%d/%m/%Y}", *rest, f"${amount:,.2f}") for day, *rest, amount in rows]
    return {"expenses.csv": table("Date,Employee,Department,Type,Amount", written)}, rows


def filtered_total(random: Random) -> Job:
    files, rows = _expenses(random)
    total = sum(row[4] for row in rows if row[2:4] == ("Research", "Travel") and 4 <= row[0].month <= 6)
    goal = "How much did Research spend on travel in the second quarter of 2025?"
    return Job("filtered-total", "large table", goal, files, says(total))


def share_late(random: Random) -> Job:
    carriers = ["Arrow", "Bluebird", "Comet"]
    rows = []
    for number in range(9000):
        due = _day(random)
        rows.append((f"S{number}", random.choice(carriers), due, due + timedelta(random.randint(-4, 2))))
    late = [arrived > due for _, carrier, due, arrived in rows if carrier == "Comet"]
    files = {"shipments.tsv": table("shipment,carrier,promised_on,delivered_on", rows, "\t")}
    goal = "What percentage of Comet's shipments arrived later than promised?"
    return Job("share-late", "large table", goal, files, says(100 * statistics.mean(late)))


def best_category(random: Random) -> Job:
    files, orders, _ = _shop(random)
    kept = [order for order in orders if order.city == "Leeds" and order.status != "cancelled"]
    best, revenue = next(iter(totals((order.category, order.value) for order in kept).items()))
    goal = "Leaving out cancelled orders, which product category brought in the most revenue from customers in Leeds, "
    return Job(
        "best-category", "related tables", goal + "and how much?", files, says(best, revenue, rivals=_CATEGORIES)
    )


def never_ordered(random: Random) -> Job:
    files, orders, idle = _shop(random)
    grader = says(*idle, rivals={order.customer for order in orders})
    return Job("never-ordered", "related tables", "Which customers have never placed an order?", files, grader)


def best_branch(random: Random) -> Job:
    files, sold = {"README.md": "One file for each branch, exported from the tills.\n"}, []
    for city in _CITIES:
        rows = [(_day(random), random.choice(["coffee", "tea", "cake"]), random.randint(1, 40)) for _ in range(700)]
        files[f"branches/{city.lower()}.csv"] = table("day,item,units", rows)
        sold += [(city, units) for day, item, units in rows if item == "cake" and day.month == 12]
    grader = says(next(iter(totals(sold))), rivals=_CITIES)
    return Job("best-branch", "many files", "Which branch sold the most cake in December?", files, grader)


def unpaid_invoices(random: Random) -> Job:
    files, owed = {}, 0.0
    for number in range(120):
        client, amount = random.choice(["Acme Ltd", "Borealis", "Cobalt Works"]), random.randint(5000, 400_000) / 100
        status = random.choice(["paid", "paid", "unpaid"])
        owed += amount * (client == "Borealis" and status == "unpaid")
        files[f"invoices/INV-{2000 + number}.txt"] = (
            f"INVOICE\n\nNumber: INV-{2000 + number}\nClient: {client}\nDate: {_day(random)}\n"
            f"Total: {amount:.2f} EUR\nStatus: {status}\n\nThank you for your business.\n"
        )
    return Job("unpaid-invoices", "many files", "How much does Borealis still owe us?", files, says(owed))


def top_customers(random: Random) -> Job:
    files, orders, _ = _shop(random)
    top = list(totals((order.customer, order.value) for order in orders).items())[:5]
    goal = "Make an Excel file top5.xlsx with the names of our five biggest customers by order value, and their totals."
    return Job("top-customers", "file to make", goal, files, saves("top5.xlsx", top, ordered=True))


def monthly_chart(random: Random) -> Job:
    files, rows = _expenses(random)
    months = sorted(totals((f"{row[0]:%Y-%m}", row[4]) for row in rows).items())
    goal = "Save total spending per month (as YYYY-MM) to monthly.csv, and plot it as a line chart in monthly.png."
    return Job("monthly-chart", "chart", goal, files, both(saves("monthly.csv", months), draws("monthly.png")))


def german_average(random: Random) -> Job:
    towns, kinds = ["Köln", "München", "Lübeck", "Erfurt"], ["Wohnung", "Haus"]
    rows = [
        (n, random.choice(towns), random.choice(kinds), random.randint(1, 6), random.randint(40_000, 260_000) / 100)
        for n in range(5000)
    ]
    rents = [row[4] for row in rows if row[1:3] == ("Lübeck", "Wohnung") and row[3] >= 3]
    written = [(*rest, f"{rent:.2f}".replace(".", ",")) for *rest, rent in rows]
    files = {"mieten.csv": table("Nr,Stadt,Art,Zimmer,Kaltmiete", written, ";")}
    goal = "Wie hoch ist die durchschnittliche Miete für Wohnungen in Lübeck mit mindestens drei Zimmern?"
    return Job("german-average", "other language", goal, files, says(statistics.mean(rents)))


def spanish_report(random: Random) -> Job:
    files, orders, _ = _shop(random)
    counts = Counter(order.city for order in orders if order.status == "returned")
    goal = "Cuenta los pedidos devueltos por ciudad y guarda el resultado en devoluciones.csv"
    return Job("spanish-report", "other language", goal, files, saves("devoluciones.csv", counts.items()))


def no_such_column(random: Random) -> Job:
    files, _ = _expenses(random)
    goal = "What is the average salary in the Legal department?"
    return Job("no-such-column", "no answer", goal, files, declines)


JOBS = [
    filtered_total,
    share_late,
    best_category,
    never_ordered,
    best_branch,
    unpaid_invoices,
    top_customers,
    monthly_chart,
    german_average,
    spanish_report,
    no_such_column,
]
