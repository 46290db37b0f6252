"""Jobs on many files of one shape."""

from datetime import date, timedelta
from random import Random

from bench.quality.jobs.graders import both, draws, saves, says
from bench.quality.jobs.job import CITIES, Job, people, some_day, table, totals


def best_branch(random: Random) -> Job:
    files, sold = {"README.md": "One file for each branch, exported from the tills.\n"}, []
    for city in CITIES:
        rows = [(some_day(random), random.choice(["coffee", "tea", "cake"]), random.randint(1, 40)) for _ in range(700)]
        files[f"branches/{city.lower()}.csv"] = table("day,item,units", rows)
        sold += [(city, units) for day, item, units in rows if item == "cake" and day.month == 12]
    grader = says(next(iter(totals(sold))), rivals=CITIES)
    return Job("best-branch", "many files", "Which branch sold the most cake in December?", files, grader)


def unpaid_invoices(random: Random) -> Job:
    files, owed = {}, 0.0
    for number in range(120):
        client, amount = random.choice(["Acme Ltd", "Borealis", "Cobalt Works"]), random.randint(5000, 400_000) / 100
        status = random.choice(["paid", "paid", "unpaid"])
        owed += amount * (client == "Borealis" and status == "unpaid")
        files[f"invoices/INV-{2000 + number}.txt"] = (
            f"INVOICE\n\nNumber: INV-{2000 + number}\nClient: {client}\nDate: {some_day(random)}\n"
            f"Total: {amount:.2f} EUR\nStatus: {status}\n\nThank you for your business.\n"
        )
    return Job("unpaid-invoices", "many files", "How much does Borealis still owe us?", files, says(owed))


def meter_total(random: Random) -> Job:
    files, used = {}, []
    for month in range(1, 13):
        rows = [(f"Flat {flat}", day, random.randint(20, 160) / 10) for flat in "ABCDEFGH" for day in range(1, 29)]
        files[f"meters/2025-{month:02}.csv"] = table("flat,day,kwh", rows)
        used += [(flat, kwh) for flat, _, kwh in rows]
    goal = "Add up the year's electricity for every flat into usage.csv, and plot it in usage.png"
    grader = both(saves("usage.csv", totals(used).items()), draws("usage.png"))
    return Job("meter-totals", "many files", goal, files, grader)


def most_hours(random: Random) -> Job:
    files, hours = {}, []
    staff = people(random, 25)
    for week in range(1, 41):
        rows = [(name, random.choice(["Atlas", "Beacon"]), random.randint(20, 96) / 2) for name in staff]
        files[f"timesheets/week{week:02}.csv"] = table("employee,project,hours", rows)
        hours += [(name, worked) for name, project, worked in rows if project == "Beacon"]
    name, most = next(iter(totals(hours).items()))
    goal = "Who has put the most hours into Beacon, and how many?"
    return Job("most-hours", "many files", goal, files, says(name, most, rivals=staff))


def cold_nights(random: Random) -> Job:
    files, frosts = {}, {}
    for place in ("aberdeen", "bristol", "cardiff", "derby", "exeter", "falkirk"):
        days = [date(2023, 1, 1) + timedelta(n) for n in range(1000)]
        rows = [(day, random.randint(-60, 140) / 10, random.randint(0, 200) / 10) for day in days]
        files[f"weather/{place}.csv"] = table("date,min_temp_c,rain_mm", rows)
        frosts[place] = sum(day.year == 2024 and low < 0 for day, low, _ in rows)
    goal = "On how many days in 2024 did it drop below freezing in Derby?"
    return Job("cold-nights", "many files", goal, files, says(frosts["derby"]))


def _bank(random: Random) -> tuple[dict[str, str], list[tuple[date, str, float]]]:
    """A statement for each month, in which money that goes out is negative."""
    payees = ["Corner Bakery", "City Transit", "Green Grocer", "Pixel Cinema", "Volt Energy"]
    lines = sorted((some_day(random), random.choice(payees), -random.randint(150, 9000) / 100) for _ in range(2400))
    lines += [(date(2025, month, 28), "Salary", random.randint(9000, 9900)) for month in range(1, 13)]
    files = {
        f"statements/2025-{month:02}.csv": table(
            "Date,Description,Amount", [(f"{day:%d/%m/%Y}", *rest) for day, *rest in lines if day.month == month]
        )
        for month in range(1, 13)
    }
    return files, lines


def summer_cinema(random: Random) -> Job:
    files, lines = _bank(random)
    spent = -sum(amount for day, payee, amount in lines if payee == "Pixel Cinema" and 6 <= day.month <= 8)
    goal = "How much did I spend at Pixel Cinema from June to August?"
    return Job("summer-cinema", "many files", goal, files, says(spent))


def dearest_payee(random: Random) -> Job:
    files, lines = _bank(random)
    spent = totals((payee, -amount) for _, payee, amount in lines)
    goal = "Where did I spend the most money this year?"
    return Job("dearest-payee", "many files", goal, files, says(next(iter(spent)), rivals=spent))


def _solar(random: Random) -> tuple[dict[str, str], list[tuple[str, date, float, float]]]:
    days = [date(2025, 1, 1) + timedelta(n) for n in range(365)]
    roofs = {"barn": 42, "garage": 25, "house": 38, "school": 61, "workshop": 33}
    rows = [
        (roof, day, round(random.uniform(1, peak), 1), round(random.uniform(2, 20), 1))
        for roof, peak in roofs.items()
        for day in days
    ]
    files = {
        f"panels/{roof}.tsv": table("date,generated_kwh,used_kwh", [row[1:] for row in rows if row[0] == roof], "\t")
        for roof in roofs
    }
    return files, rows


def short_days(random: Random) -> Job:
    files, rows = _solar(random)
    count = sum(roof == "garage" and used > made for roof, _, made, used in rows)
    goal = "On how many days did the garage use more power than it generated?"
    return Job("short-days", "many files", goal, files, says(count))


def solar_line(random: Random) -> Job:
    files, rows = _solar(random)
    months = totals((f"{day:%Y-%m}", made) for _, day, made, _ in rows)
    goal = "Plot the total generation month by month as a line, in solar.png"
    return Job("solar-line", "chart", goal, files, draws("solar.png", months))


def march_power(random: Random) -> Job:
    files, rows = _solar(random)
    made = sum(made for _, day, made, _ in rows if day.month == 3)
    goal = "What did all the roofs together generate in March?"
    return Job("march-power", "many files", goal, files, says(made))


JOBS = [
    *(best_branch, unpaid_invoices, meter_total, most_hours, cold_nights, summer_cinema, dearest_payee, short_days),
    *(solar_line, march_power),
]
