"""A job or two of each kind, on a clinic, flights, meters, a firewall, albums and house notes."""

import json
import statistics
from collections import Counter
from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random

from everyday_job import Job, both, declines, draws, people, saves, says, some_day, table, totals


def _clinic(random: Random) -> tuple[dict[str, str], list[tuple[str, str, date, str, int]]]:
    """Three related tables, and each visit's doctor, speciality, day, outcome and fee."""
    names, fields = people(random, 200), ["Cardiology", "Dermatology", "Neurology", "Paediatrics"]
    doctors = [(f"D{n:02}", name, fields[n % 4]) for n, name in enumerate(names[:16])]
    patients = [(n, name, random.randint(1940, 2020)) for n, name in enumerate(names[16:], 500)]
    rows, visits = [], []
    for number in range(7000):
        (key, doctor, field), day, fee = random.choice(doctors), some_day(random), random.randint(40, 220)
        outcome = random.choices(["seen", "no-show", "rebooked"], [14, 2, 1])[0]
        rows.append((number, day, random.choice(patients)[0], key, outcome, fee))
        visits.append((doctor, field, day, outcome, fee))
    files = {
        "doctors.csv": table("doctor_id,name,speciality", doctors),
        "patients.csv": table("patient_id,name,born", patients),
        "appointments.csv": table("id,date,patient_id,doctor_id,outcome,fee", rows),
    }
    return files, visits


def speciality_fees(random: Random) -> Job:
    files, visits = _clinic(random)
    fees = sum(fee for _, field, day, outcome, fee in visits if (field, day.month, outcome) == ("Neurology", 3, "seen"))
    goal = "What did the fees for Neurology appointments in March add up to, counting only patients who were seen?"
    return Job("speciality-fees", "related tables", goal, files, says(fees))


def no_show_table(random: Random) -> Job:
    files, visits = _clinic(random)
    counts = Counter(doctor for doctor, _, _, outcome, _ in visits if outcome == "no-show")
    goal = "I need a spreadsheet, missed.xlsx, with each doctor's name and their number of no-shows."
    return Job("no-show-table", "file to make", goal, files, saves("missed.xlsx", counts.items()))


def absent_prescriptions(random: Random) -> Job:
    goal = "How many patients were prescribed antibiotics?"
    return Job("absent-prescriptions", "not in the files", goal, _clinic(random)[0], declines)


def worst_delay(random: Random) -> Job:
    lines = ["Aerolux", "Borea", "Cirrus"]
    delays = random.sample(range(-20, 9000), 9000)
    rows = [(f"F{n + 1000}", random.choice(lines), some_day(random), delay / 10) for n, delay in enumerate(delays)]
    worst = max((row for row in rows if row[1] == "Borea" and row[2].month > 6), key=lambda row: row[3])
    files = {"flights.csv": table("flight,airline,departure,delay_minutes", rows, ";")}
    goal = "Which Borea flight had the worst delay from July onwards?"
    return Job("worst-delay", "large table", goal, files, says(worst[0]))


def meter_total(random: Random) -> Job:
    files, used = {}, []
    for month in range(1, 13):
        rows = [(f"Flat {flat}", day, random.randint(20, 160) / 10) for flat in "ABCDEFGH" for day in range(1, 29)]
        files[f"meters/2025-{month:02}.csv"] = table("flat,day,kwh", rows)
        used += [(flat, kwh) for flat, _, kwh in rows]
    goal = "Add up the year's electricity for every flat into usage.csv, and plot it in usage.png"
    grader = both(saves("usage.csv", totals(used).items()), draws("usage.png"))
    return Job("meter-totals", "many files", goal, files, grader)


def refused_hosts(random: Random) -> Job:
    time, lines, hosts = datetime(2025, 8, 1), [], set()
    for _ in range(8000):
        time += timedelta(seconds=random.randint(1, 30))
        host, port = f"10.2.{random.randint(0, 5)}.{random.randint(1, 250)}", random.choice([22, 80, 443])
        action = random.choices(["ACCEPT", "DROP"], [9, 1])[0]
        lines.append(f"{time:%Y-%m-%dT%H:%M:%S} action={action} src={host} port={port}")
        if (action, port) == ("DROP", 22):
            hosts.add(host)
    goal = "From how many different addresses did the firewall drop traffic to port 22?"
    return Job("dropped-sources", "log", goal, {"firewall.log": "\n".join(lines)}, says(len(hosts)))


def longest_album(random: Random) -> Job:
    albums = [
        {
            "title": f"Opus {number}",
            "genre": random.choice(["jazz", "folk", "soul"]),
            "tracks": [{"no": n, "seconds": random.randint(90, 600)} for n in range(1, random.randint(6, 16))],
        }
        for number in range(100, 400)
    ]
    lengths = totals((a["title"], t["seconds"]) for a in albums if a["genre"] == "folk" for t in a["tracks"])
    files = {"collection.json": json.dumps({"owner": "Mona", "albums": albums}, indent=1)}
    goal = "Which folk album has the longest total playing time?"
    return Job("longest-album", "nested JSON", goal, files, says(next(iter(lengths))))


def guest_list(random: Random) -> Job:
    names = people(random, 210)
    typed = [
        random.choice([name, name.lower(), name.upper(), f"  {name} "]) for name in names + random.sample(names, 60)
    ]
    random.shuffle(typed)
    wanted = sorted(names)

    def grade(_: str, folder: Path) -> bool:
        return (folder / "guests_final.txt").read_text().splitlines() == wanted

    goal = "Write guests_final.txt from guests.txt: each name once, in Title Case, from A to Z."
    return Job("guest-list", "list to clean", goal, {"guests.txt": "\n".join(typed)}, grade)


def _house_notes(random: Random) -> tuple[dict[str, str], str, str]:
    trades, firms = ["roofer", "glazier", "chimney sweep", "locksmith"], ["Amsel", "Brock", "Corvin", "Dray"]
    random.shuffle(firms)
    filler = [
        "Bought paint for the hall.",
        "The hedge needs a trim.",
        "Bins go out on Thursday.",
        "Descaled the kettle.",
    ]
    files = {f"house/note-{n:03}.md": " ".join(random.sample(filler, 3)) for n in range(90)}
    numbers = {firm: f"555 0{random.randint(100, 199)}" for firm in firms}
    for trade, firm, first, second in zip(trades, firms, range(5, 45, 10), range(50, 90, 10), strict=True):
        files[f"house/note-{first:03}.md"] += f" Our {trade} is {firm} & Co, who did good work."
        files[f"house/note-{second:03}.md"] += f" {firm} & Co have a new phone number: {numbers[firm]}."
    return files, trades[1], numbers[firms[1]]


def tradesman(random: Random) -> Job:
    files, trade, number = _house_notes(random)
    return Job("phone-number", "notes", f"What number do I ring for the {trade}?", files, says(number))


def absent_service(random: Random) -> Job:
    goal = "When was the boiler last serviced?"
    return Job("absent-service", "not in the files", goal, _house_notes(random)[0], declines)


def french_harvest(random: Random) -> Job:
    plots, grapes = ["Nord", "Sud", "Colline"], ["Merlot", "Syrah", "Gamay"]
    rows = [
        (some_day(random), random.choice(plots), random.choice(grapes), random.randint(80, 900)) for _ in range(4000)
    ]
    mean = statistics.mean(row[3] for row in rows if row[1:3] == ("Colline", "Syrah"))
    files = {"vendanges.csv": table("date,parcelle,cépage,poids_kg", rows, ";")}
    goal = "Quel est le poids moyen d'une récolte de Syrah sur la parcelle Colline ?"
    return Job("french-harvest", "another language", goal, files, says(mean))


JOBS = [
    *(speciality_fees, no_show_table, absent_prescriptions, worst_delay, meter_total, refused_hosts),
    *(longest_album, guest_list, tradesman, absent_service, french_harvest),
]
