"""Jobs that were written after the tuning. Their figure in docs/measurements.md is from their first run."""

import json
import statistics
from collections import Counter
from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random

from everyday_job import Job, both, declines, draws, people, saves, says, some_day, table, totals


def _library(random: Random) -> tuple[dict[str, str], list[tuple[str, str, str, date, bool]]]:
    """Three related tables, and each loan's member, branch, genre, day and whether it came back."""
    branches, genres = ["Harbour", "Old Town", "Parkside"], ["Crime", "History", "Poetry", "Science", "Travel"]
    members = [(n, name, random.choice(branches)) for n, name in enumerate(people(random, 180), 1)]
    books = [(f"B{n:04}", f"Volume {n}", random.choice(genres)) for n in range(900)]
    rows, loans = [], []
    for number in range(6000):
        member, book, day = random.choice(members), random.choice(books), some_day(random)
        back = random.random() > 0.04
        rows.append((number, member[0], book[0], day, day + timedelta(random.randint(2, 40)) if back else ""))
        loans.append((member[1], member[2], book[2], day, back))
    files = {
        "members.csv": table("member_no,full_name,home_branch", members),
        "books.csv": table("code,title,genre", books),
        "loans.csv": table("loan_id,member_no,book_code,borrowed_on,returned_on", rows),
    }
    return files, loans


def books_still_out(random: Random) -> Job:
    files, loans = _library(random)
    out = sum(genre == "Crime" and not back for _, _, genre, _, back in loans)
    return Job(
        "books-still-out", "related tables", "How many loans of crime books haven't come back yet?", files, says(out)
    )


def loans_by_branch(random: Random) -> Job:
    files, loans = _library(random)
    counts = Counter(branch for _, branch, _, day, _ in loans if day.month == 10)
    goal = "Put the number of October loans per home branch into october.json"
    return Job("loans-by-branch", "file to make", goal, files, saves("october.json", counts.items()))


def absent_fines(random: Random) -> Job:
    goal = "How much did we collect in late fines?"
    return Job("absent-fines", "not in the files", goal, _library(random)[0], declines)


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


def backup_time(random: Random) -> Job:
    time, lines, taken = datetime(2025, 2, 1), [], []
    for _ in range(5000):
        time += timedelta(minutes=random.randint(5, 50))
        host, seconds = random.choice(["alder", "birch", "cedar", "larch"]), random.randint(20, 900)
        if random.random() < 0.1:
            lines.append(f"[{time}] ERROR backup of {host} failed: disk full")
        else:
            lines.append(f"[{time}] INFO backup of {host} finished in {seconds} s")
            taken += [seconds] * (host == "cedar")
    goal = "How long does a successful backup of cedar take on average, in seconds?"
    return Job("backup-time", "log", goal, {"backup.log": "\n".join(lines)}, says(statistics.mean(taken)))


def daily_signups(random: Random) -> Job:
    days = [date(2025, 6, 1) + timedelta(random.randrange(30)) for _ in range(7000)]
    days += [random.choice(days)] * 300
    events = [
        {
            "ts": f"{day}T{random.randrange(24):02}:{random.randrange(60):02}:00Z",
            "event": kind,
            "user": random.randrange(900),
        }
        for day in sorted(days)
        for kind in random.choices(["view", "signup", "purchase"], [5, 3, 2])
    ]
    counts = Counter(str(event["ts"])[:10] for event in events if event["event"] == "signup")
    files = {"events.jsonl": "".join(json.dumps(event) + "\n" for event in events)}
    goal = "Export daily signup counts to signups.csv and chart them in signups.png"
    return Job("daily-signups", "log", goal, files, both(saves("signups.csv", counts.items()), draws("signups.png")))


def _recipes(random: Random) -> list[dict[str, object]]:
    pantry = ["butter", "flour", "leek", "lentils", "peanuts", "rice", "saffron", "tofu", "tomato", "yoghurt"]
    return [
        {
            "name": f"Dish {number}",
            "time": {"prep": random.randint(5, 40), "cook": random.randint(0, 90)},
            "ingredients": [{"item": item, "grams": random.randint(5, 400)} for item in random.sample(pantry, 4)],
        }
        for number in range(100, 600)
    ]


def quick_recipes(random: Random) -> Job:
    text = json.dumps({"recipes": _recipes(random)}, indent=2)
    quick = sum(sum(recipe["time"].values()) < 30 for recipe in json.loads(text)["recipes"])
    goal = "How many recipes take under 30 minutes, prep and cooking together?"
    return Job("quick-recipes", "nested JSON", goal, {"cookbook.json": text}, says(quick))


def nut_free(random: Random) -> Job:
    text = json.dumps({"recipes": _recipes(random)}, indent=2)
    safe = sum(all(part["item"] != "peanuts" for part in each["ingredients"]) for each in json.loads(text)["recipes"])
    return Job(
        "nut-free",
        "nested JSON",
        "How many of the recipes have no peanuts in them?",
        {"cookbook.json": text},
        says(safe),
    )


def still_to_reply(random: Random) -> Job:
    invited = [f"{name.lower().replace(' ', '.')}@example.org" for name in people(random, 230)]
    replied = random.sample(invited, 190)
    wanted = sorted(set(invited) - set(replied))

    def grade(_: str, folder: Path) -> bool:
        return sorted((folder / "chase.txt").read_text().split()) == wanted

    files = {"invited.txt": "\n".join(invited) + "\n", "replied.txt": "\n".join(replied) + "\n"}
    goal = "List the addresses that are in invited.txt but not in replied.txt, one per line, in chase.txt"
    return Job("still-to-reply", "list to clean", goal, files, grade)


def _minutes(random: Random) -> tuple[dict[str, str], str, list[str]]:
    """A club's minutes, in which one meeting gives a duty to a person, and a later one says where that person lives."""
    names, streets = people(random, 5), ["Alma Road", "Bridge Row", "Cooper Street", "Dale View", "Elm Walk"]
    duties = [
        "keeps the boathouse key",
        "orders the trophies",
        "runs the raffle",
        "books the coach",
        "edits the newsletter",
    ]
    random.shuffle(streets)
    routine = [
        "The last minutes were agreed.",
        "Subscriptions are coming in.",
        "The river was high.",
        "Tea was served.",
    ]
    files = {f"minutes/meeting-{n:02}.txt": "\n".join(random.sample(routine, 3)) + "\n" for n in range(80)}
    for index, (name, duty, street) in enumerate(zip(names, duties, streets, strict=True)):
        files[f"minutes/meeting-{index * 7 + 2:02}.txt"] += f"From now on {name} {duty}.\n"
        files[f"minutes/meeting-{index * 7 + 44:02}.txt"] += f"{name} has moved to {street}.\n"
    return files, streets[0], streets


def key_holder(random: Random) -> Job:
    files, street, streets = _minutes(random)
    goal = "I need to pick up the boathouse key. Which street does its keeper live on?"
    return Job("key-holder", "notes", goal, files, says(street, rivals=streets))


def absent_regatta(random: Random) -> Job:
    return Job("absent-regatta", "not in the files", "Who won the spring regatta?", _minutes(random)[0], declines)


def italian_stock(random: Random) -> Job:
    places = ["Bari", "Genova", "Torino"]
    rows = [
        (f"A{n:04}", random.choice(places), random.randint(0, 60), random.randint(100, 9000) / 100) for n in range(3000)
    ]
    worth = sum(count * price for _, place, count, price in rows if place == "Genova")
    typed = [(*row[:3], f"{row[3]:.2f}".replace(".", ",")) for row in rows]
    files = {"scorte.csv": table("articolo,magazzino,quantità,prezzo_unitario", typed, ";")}
    goal = "Qual è il valore totale della merce nel magazzino di Genova?"
    return Job("italian-stock", "another language", goal, files, says(worth))


def dutch_donors(random: Random) -> Job:
    names = people(random, 150)
    rows = [(f"{some_day(random):%d-%m-%Y}", random.choice(names), random.randint(5, 500)) for _ in range(3500)]
    top = list(totals((name, gift) for _, name, gift in rows).items())[:3]
    files = {"giften.csv": table("datum,donateur,bedrag", rows, ";")}
    goal = "Zet de drie donateurs die in totaal het meest gaven, met hun totaal, in top3.csv"
    return Job("dutch-donors", "another language", goal, files, saves("top3.csv", top, ordered=True))


JOBS = [
    *(books_still_out, loans_by_branch, absent_fines, weekend_rides, median_ride, station_pie, most_hours, cold_nights),
    *(backup_time, daily_signups, quick_recipes, nut_free, still_to_reply, key_holder, absent_regatta),
    *(italian_stock, dutch_donors),
]
