"""Jobs that were written after the faults of `unseen` were mended."""

import json
import statistics
from collections import Counter
from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from everyday_job import Job, declines, draws, people, saves, says, some_day, table, totals

_SUBJECTS = ["Biology", "Drama", "French", "Geography", "Maths"]


class _Mark(NamedTuple):
    pupil: str
    year: int
    subject: str
    score: int


def _school(random: Random) -> tuple[dict[str, str], list[_Mark]]:
    pupils = [(f"P{n:03}", name, random.randint(7, 11)) for n, name in enumerate(people(random, 200))]
    exams = [(n, random.choice(_SUBJECTS), some_day(random)) for n in range(1, 61)]
    sat = [(pupil, exam, random.randint(12, 100)) for pupil in pupils for exam in random.sample(exams, 25)]
    files = {
        "pupils.csv": table("pupil_id,name,year_group", pupils),
        "exams.csv": table("exam_id,subject,held_on", exams),
        "results.csv": table("pupil_id,exam_id,score", [(pupil[0], exam[0], score) for pupil, exam, score in sat]),
    }
    return files, [_Mark(pupil[1], pupil[2], exam[1], score) for pupil, exam, score in sat]


def year_average(random: Random) -> Job:
    files, marks = _school(random)
    mean = statistics.mean(mark.score for mark in marks if (mark.year, mark.subject) == (9, "Maths"))
    return Job("year-average", "related tables", "What did year 9 score in maths on average?", files, says(mean))


def failed_once(random: Random) -> Job:
    files, marks = _school(random)
    pupils = {mark.pupil for mark in marks if mark.subject == "French" and mark.score < 40}
    goal = "How many pupils scored below 40 in at least one French exam?"
    return Job("failed-once", "related tables", goal, files, says(len(pupils)))


def subject_sheet(random: Random) -> Job:
    files, marks = _school(random)
    means = [(each, statistics.mean(mark.score for mark in marks if mark.subject == each)) for each in _SUBJECTS]
    goal = "I need a spreadsheet, subjects.xlsx, with the mean score for each subject"
    return Job("subject-sheet", "file to make", goal, files, saves("subjects.xlsx", means))


def absent_teacher(random: Random) -> Job:
    return Job("absent-teacher", "not in the files", "Who teaches Drama?", _school(random)[0], declines)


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


def _printing(random: Random) -> tuple[dict[str, str], list[tuple[str, str, int, str]]]:
    time, lines, prints = datetime(2025, 3, 3), [], []
    users = [name.lower().replace(" ", "_") for name in people(random, 30)]
    for _ in range(6000):
        time += timedelta(seconds=random.randint(20, 900))
        user, printer = random.choice(users), random.choice(["lobby", "studio", "annex"])
        pages, status = random.randint(1, 80), random.choices(["done", "jammed", "cancelled"], [16, 2, 1])[0]
        lines.append(f"{time:%Y-%m-%dT%H:%M:%S} spooler: user={user} printer={printer} pages={pages} status={status}")
        prints.append((user, printer, pages, status))
    return {"spooler.log": "\n".join(lines) + "\n"}, prints


def jam_rate(random: Random) -> Job:
    files, prints = _printing(random)
    share = 100 * statistics.mean(status == "jammed" for _, printer, _, status in prints if printer == "annex")
    goal = "What percentage of the jobs sent to the annex printer jammed?"
    return Job("jam-rate", "log", goal, files, says(share))


def most_pages(random: Random) -> Job:
    files, prints = _printing(random)
    pages = totals((user, count) for user, printer, count, _ in prints if printer == "studio")
    goal = "Which user sent the most pages to the studio printer?"
    return Job("most-pages", "log", goal, files, says(next(iter(pages)), rivals=pages))


def _fleet(random: Random) -> tuple[dict[str, str], list[tuple[str, str, str, int]]]:
    depots, repairs = [], []
    for town in ("Ashford", "Bolton", "Crewe", "Dover"):
        vans = []
        for number in range(90):
            plate = f"{town[0]}V-{number:03}"
            work = [(random.choice(["brakes", "clutch", "tyres"]), random.randint(40, 900)) for _ in range(number % 6)]
            vans.append({"plate": plate, "repairs": [{"part": part, "cost": cost} for part, cost in work]})
            repairs += [(town, plate, part, cost) for part, cost in work]
        depots.append({"town": town, "vans": vans})
    return {"fleet.json": json.dumps({"depots": depots}, indent=1)}, repairs


def brake_costs(random: Random) -> Job:
    files, repairs = _fleet(random)
    cost = sum(cost for town, _, part, cost in repairs if (town, part) == ("Crewe", "brakes"))
    return Job("brake-costs", "nested JSON", "What have brake repairs cost the Crewe depot?", files, says(cost))


def costly_vans(random: Random) -> Job:
    files, repairs = _fleet(random)
    count = sum(cost > 2000 for cost in totals((plate, cost) for _, plate, _, cost in repairs).values())
    goal = "How many vans have had more than 2000 spent on repairs in total?"
    return Job("costly-vans", "nested JSON", goal, files, says(count))


def merged_tags(random: Random) -> Job:
    tags = [f"{colour}-{n}" for colour in ("amber", "jade", "ochre", "slate") for n in range(100, 400)]
    lists = {name: random.choices(tags, k=1500) for name in ("shop.txt", "store.txt")}
    wanted = sorted({tag for listed in lists.values() for tag in listed})

    def grade(_: str, folder: Path) -> bool:
        return (folder / "all.txt").read_text().split() == wanted

    files = {name: "\n".join(listed) + "\n" for name, listed in lists.items()}
    goal = "Combine shop.txt and store.txt into all.txt, in alphabetical order and with no repeats"
    return Job("merged-tags", "list to clean", goal, files, grade)


def _diary(random: Random) -> tuple[dict[str, str], list[str], int]:
    """An allotment diary: who supplied each seed, those suppliers' towns, and some harvests of plums."""
    firms, towns = ["Fenwick", "Larkspur", "Oakes", "Thornby"], ["Ely", "Hexham", "Ludlow", "Truro"]
    random.shuffle(towns)
    routine = ["Weeded the paths.", "It rained until noon.", "Turned the compost.", "Slugs again.", "Oiled the shears."]
    files = {f"diary/day-{n:03}.md": " ".join(random.sample(routine, 3)) + "\n" for n in range(120)}
    days = iter(random.sample(sorted(files), 13))
    for crop, firm, town in zip(["parsnip", "chard", "radish", "squash"], firms, towns, strict=True):
        files[next(days)] += f"The {crop} seed came from {firm}.\n"
        files[next(days)] += f"{firm} is a family firm based in {town}.\n"
    picked = [random.randint(2, 19) for _ in range(5)]
    for kilos in picked:
        files[next(days)] += f"Picked {kilos} kg of plums.\n"
    return files, towns, sum(picked)


def seed_town(random: Random) -> Job:
    files, towns, _ = _diary(random)
    goal = "In which town is the supplier of my parsnip seed?"
    return Job("seed-town", "notes", goal, files, says(towns[0], rivals=towns))


def plum_harvest(random: Random) -> Job:
    files, _, kilos = _diary(random)
    return Job("plum-harvest", "notes", "How many kilos of plums did I pick altogether?", files, says(kilos))


def absent_rent(random: Random) -> Job:
    return Job("absent-rent", "not in the files", "What is the yearly rent for the plot?", _diary(random)[0], declines)


def _stays(random: Random) -> list[tuple[date, str, int, int]]:
    towns = ["Braga", "Faro", "Lisboa", "Porto"]
    return [(some_day(random), random.choice(towns), random.randint(1, 14), random.randint(1, 5)) for _ in range(4000)]


def portuguese_nights(random: Random) -> Job:
    rows = _stays(random)
    nights = sum(nights for day, town, nights, _ in rows if (town, day.month) == ("Faro", 7))
    files = {"reservas.csv": table("chegada,cidade,noites,hóspedes", rows, ";")}
    goal = "Quantas noites foram reservadas em Faro com chegada em julho?"
    return Job("portuguese-nights", "another language", goal, files, says(nights))


def german_guests(random: Random) -> Job:
    rows = _stays(random)
    guests = totals((town, count) for _, town, _, count in rows)
    files = {"bookings.csv": table("arrival,city,nights,guests", rows)}
    goal = "Speichere die Gesamtzahl der Gäste pro Stadt in gaeste.csv"
    return Job("german-guests", "another language", goal, files, saves("gaeste.csv", guests.items()))


def absent_breakfast(random: Random) -> Job:
    files = {"bookings.csv": table("arrival,city,nights,guests", _stays(random))}
    return Job("absent-breakfast", "not in the files", "How many bookings included breakfast?", files, declines)


JOBS = [
    *(year_average, failed_once, subject_sheet, absent_teacher, summer_cinema, dearest_payee, days_to_close),
    *(open_tickets, team_bars, jam_rate, most_pages, brake_costs, costly_vans, merged_tags, seed_town, plum_harvest),
    *(absent_rent, portuguese_nights, german_guests, absent_breakfast),
]
