"""Jobs on one table that is too large for a prompt."""

import statistics
from collections import Counter
from datetime import date, datetime, timedelta
from random import Random

from bench.quality.jobs.graders import both, declines, draws, saves, says
from bench.quality.jobs.job import Job, people, some_day, table, totals


def _expenses(random: Random) -> tuple[dict[str, str], list[tuple[date, str, str, str, float]]]:
    staff = people(random, 40)
    departments, kinds = ["Finance", "Legal", "Marketing", "Research", "Support"], ["Travel", "Meals", "Software"]
    rows = [
        (some_day(random), random.choice(staff), random.choice(departments), random.choice(kinds), cents / 100)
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
        due = some_day(random)
        rows.append((f"S{number}", random.choice(carriers), due, due + timedelta(random.randint(-4, 2))))
    late = [arrived > due for _, carrier, due, arrived in rows if carrier == "Comet"]
    files = {"shipments.tsv": table("shipment,carrier,promised_on,delivered_on", rows, "\t")}
    goal = "What percentage of Comet's shipments arrived later than promised?"
    return Job("share-late", "large table", goal, files, says(100 * statistics.mean(late)))


def monthly_chart(random: Random) -> Job:
    files, rows = _expenses(random)
    months = sorted(totals((f"{row[0]:%Y-%m}", row[4]) for row in rows).items())
    goal = "Save total spending per month (as YYYY-MM) to monthly.csv, and plot it as a line chart in monthly.png."
    return Job("monthly-chart", "chart", goal, files, both(saves("monthly.csv", months), draws("monthly.png")))


def no_such_column(random: Random) -> Job:
    files, _ = _expenses(random)
    goal = "What is the average salary in the Legal department?"
    return Job("no-such-column", "not in the files", goal, files, declines)


def worst_delay(random: Random) -> Job:
    lines = ["Aerolux", "Borea", "Cirrus"]
    delays = random.sample(range(-20, 9000), 9000)
    rows = [(f"F{n + 1000}", random.choice(lines), some_day(random), delay / 10) for n, delay in enumerate(delays)]
    worst = max((row for row in rows if row[1] == "Borea" and row[2].month > 6), key=lambda row: row[3])
    files = {"flights.csv": table("flight,airline,departure,delay_minutes", rows, ";")}
    goal = "Which Borea flight had the worst delay from July onwards?"
    return Job("worst-delay", "large table", goal, files, says(worst[0]))


def _rides(random: Random) -> tuple[dict[str, str], list[tuple[datetime, str, str, int]]]:
    stations = ["Mill Lane", "Castle Gate", "University", "Ferry Quay", "North Market", "Zoo"]
    rides = [
        (
            datetime(2025, 4, 1) + timedelta(minutes=random.randrange(130_000)),
            random.choice(stations),
            random.choice(["annual", "day pass"]),
            random.randint(3, 95),
        )
        for _ in range(9001)
    ]
    return {"rides.tsv": table("Started At,From Station,Ticket,Duration (min)", rides, "\t")}, rides


def weekend_rides(random: Random) -> Job:
    files, rides = _rides(random)
    count = sum(start.weekday() > 4 and station == "Ferry Quay" for start, station, _, _ in rides)
    return Job("weekend-rides", "large table", "How many rides left Ferry Quay on weekends?", files, says(count))


def median_ride(random: Random) -> Job:
    files, rides = _rides(random)
    median = statistics.median(minutes for _, _, ticket, minutes in rides if ticket == "day pass")
    return Job("median-ride", "large table", "what's the median ride length for day pass users", files, says(median))


def station_pie(random: Random) -> Job:
    files, rides = _rides(random)
    goal = "Could you make a pie chart showing where rides start? Save it as starts.svg."
    return Job("station-pie", "chart", goal, files, draws("starts.svg", Counter(ride[1] for ride in rides)))


def _tickets(random: Random) -> tuple[dict[str, str], list[tuple[int, date, date | str, str, str]]]:
    teams, rows = ["Billing", "Devices", "Network", "Onboarding"], []
    for number in range(7000):
        opened = some_day(random)
        closed = opened + timedelta(random.randint(0, 21)) if random.random() > 0.1 else ""
        rows.append((number, opened, closed, random.choice(teams), random.choice(["low", "normal", "urgent"])))
    return {"helpdesk.csv": table("Ticket,Opened,Closed,Team,Priority", rows)}, rows


def days_to_close(random: Random) -> Job:
    files, rows = _tickets(random)
    days = [(end - start).days for _, start, end, _, level in rows if level == "urgent" and isinstance(end, date)]
    goal = "On average, how many days does it take us to close an urgent ticket?"
    return Job("days-to-close", "large table", goal, files, says(statistics.mean(days)))


def open_tickets(random: Random) -> Job:
    files, rows = _tickets(random)
    counts = Counter(team for _, _, closed, team, _ in rows if not closed)
    goal = "Make a markdown table of how many tickets each team still has open, and save it as backlog.md"
    return Job("open-tickets", "file to make", goal, files, saves("backlog.md", counts.items()))


def team_bars(random: Random) -> Job:
    files, rows = _tickets(random)
    goal = "bar chart of urgent tickets by team please, urgent.svg"
    return Job("team-bars", "chart", goal, files, draws("urgent.svg", Counter(r[3] for r in rows if r[4] == "urgent")))


def _homes(random: Random) -> tuple[dict[str, str], list[tuple[str, str, int, int, int, str]]]:
    districts = ["Abbeyfield", "Dockside", "Hillcrest", "Northgate", "Riverside", "Westpark"]
    rows = []
    for number in range(5000):
        district, rooms = random.randrange(6), random.randint(1, 5)
        area = 20 * rooms + random.randint(5, 40)
        price = area * random.randint(2000 + 300 * district, 3500 + 300 * district)
        rows.append((f"L{number:05}", districts[district], rooms, area, price, random.choice(["yes", "no"])))
    shown = [(*row[:4], f"£{row[4]:,}", row[5]) for row in rows]
    return {"listings.csv": table("Ref,District,Bedrooms,Area m2,Asking Price,Garden", shown)}, rows


def garden_homes(random: Random) -> Job:
    files, rows = _homes(random)
    count = sum(rooms == 3 and garden == "yes" and price < 300_000 for _, _, rooms, _, price, garden in rows)
    goal = "How many three-bedroom homes with a garden are listed for under £300,000?"
    return Job("garden-homes", "large table", goal, files, says(count))


def dearest_district(random: Random) -> Job:
    files, rows = _homes(random)
    names = {row[1] for row in rows}
    dearest = max(names, key=lambda name: statistics.mean(row[4] / row[3] for row in rows if row[1] == name))
    goal = "Which district is the most expensive per square metre?"
    return Job("dearest-district", "large table", goal, files, says(dearest, rivals=names))


def cheapest_homes(random: Random) -> Job:
    files, rows = _homes(random)
    cheapest = sorted((row for row in rows if row[1] == "Dockside"), key=lambda row: row[4])[:10]
    goal = "Export the 10 cheapest listings in Dockside to shortlist.csv, cheapest first"
    grader = saves("shortlist.csv", [(row[0],) for row in cheapest], ordered=True)
    return Job("cheapest-homes", "file to make", goal, files, grader)


def swedish_homes(random: Random) -> Job:
    files, rows = _homes(random)
    mean = statistics.mean(area for _, district, _, area, _, _ in rows if district == "Hillcrest")
    goal = "Hur stor är bostädernas genomsnittliga yta i Hillcrest?"
    return Job("swedish-homes", "another language", goal, files, says(mean))


JOBS = [
    *(filtered_total, share_late, monthly_chart, no_such_column, worst_delay, weekend_rides, median_ride),
    *(station_pie, days_to_close, open_tickets, team_bars, garden_homes, dearest_district, cheapest_homes),
    swedish_homes,
]
