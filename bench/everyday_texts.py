"""The tuning set's jobs on logs, nested JSON, lists and notes."""

import json
import statistics
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from everyday_job import Job, declines, draws, people, saved_rows, saves, says, table, totals

_PROJECTS = "Albatross Bittern Curlew Dunlin Egret Fulmar Gannet Heron Ibis Jackdaw Kestrel Lapwing Merlin Osprey"
_CHATTER = [
    "The kitchen will be repainted before the summer.",
    "We agreed to keep the weekly call short.",
    "Nobody had objections to the new template for slides.",
    "The printer on the second floor jams again.",
    "Feedback from the last workshop was mostly good.",
    "Holiday requests should go in the shared calendar.",
    "Parking will be tight while the road is dug up.",
]


def _moments(random: Random, count: int) -> Iterator[datetime]:
    moment = datetime(2025, 3, 10)
    for _ in range(count):
        moment += timedelta(seconds=random.randint(1, 90))
        yield moment


def failing_path(random: Random) -> Job:
    paths = ["/api/cart", "/api/login", "/api/orders", "/api/search", "/checkout", "/help"]
    broken, lines, failures = random.choice(paths), [], Counter[str]()
    for moment in _moments(random, 12_000):
        path = random.choice(paths)
        status = random.choices([200, 404, 500, 503], [80, 8, 3, 9 if path == broken else 1])[0]
        failures[path] += status >= 500
        lines.append(
            f'10.0.{random.randrange(4)}.{random.randrange(250)} - - [{moment:%d/%b/%Y:%H:%M:%S} +0000] "GET {path} '
            f'HTTP/1.1" {status} {random.randint(200, 9000)} "-" "Mozilla/5.0 (X11; Linux x86_64)"\n'
        )
    goal = "Which URL had the most server errors (5xx) in access.log, and how many?"
    return Job(
        "failing-path", "log", goal, {"access.log": "".join(lines)}, says(*failures.most_common(1)[0], rivals=paths)
    )


def failed_logins(random: Random) -> Job:
    users = [name.split()[1].lower() + name[0].lower() for name in people(random, 12)]
    target, lines, failures = random.choice(users), [], Counter[str]()
    for moment in _moments(random, 6000):
        user, address = random.choice(users), f"192.168.{random.randrange(9)}.{random.randrange(250)}"
        failed = random.random() < (0.5 if user == target else 0.2)
        failures[user] += failed
        outcome = "Failed" if failed else "Accepted"
        event = f"{outcome} password for {user} from {address} port {random.randint(2000, 60000)}"
        lines.append(f"{moment:%b %d %H:%M:%S} gate sshd[{random.randint(300, 9000)}]: {event} ssh2\n")
    files = {"logs/auth.log.1": "".join(lines[:3000]), "logs/auth.log": "".join(lines[3000:])}
    goal = "Across the logs, whose account had the most failed logins, and how many?"
    return Job("failed-logins", "log", goal, files, says(*failures.most_common(1)[0], rivals=users))


def errors_chart(random: Random) -> Job:
    services, lines = ["billing", "gateway", "mailer", "search"], []
    for moment in _moments(random, 7000):
        level = random.choices(["INFO", "WARN", "ERROR"], [8, 2, 1])[0]
        said = {"INFO": "request handled", "WARN": "slow reply", "ERROR": "upstream timed out"}[level]
        lines.append(f"{moment},{random.randint(100, 999)} {level} [{random.choice(services)}] {said} ")
        lines.append(f"took={random.randint(3, 900)}ms\n" + "    at Client.call(client.js:88)\n" * (level == "ERROR"))
    errors = {service: sum(f"ERROR [{service}]" in line for line in lines) for service in services}
    goal = "Draw a bar chart of the number of errors for each service. Call it errors.svg"
    return Job("errors-chart", "chart", goal, {"app.log": "".join(lines)}, draws("errors.svg", errors))


def nested_units(random: Random) -> Job:
    orders, units = [], 0
    for number in range(900):
        country = random.choice(["Norway", "Portugal", "Ireland"])
        items = [(name, random.randint(1, 9)) for name in random.sample(["lamp", "rug", "stool", "vase"], 2)]
        units += sum(count for name, count in items if name == "rug" and country == "Portugal")
        buyer = {"name": people(random, 1)[0], "address": {"country": country}}
        orders.append({"id": number, "buyer": buyer, "items": [{"product": name, "qty": n} for name, n in items]})
    files = {"export.json": json.dumps({"exported": "2025-06-01", "data": {"orders": orders}}, indent=1)}
    return Job("nested-units", "nested JSON", "How many rugs were sold to buyers in Portugal?", files, says(units))


def nested_averages(random: Random) -> Job:
    schools, averages = [], {}
    for name in ("Ashgrove", "Beechwood", "Cedar Hill", "Dovecote"):
        scores = [[random.randint(20, 100) for _ in range(random.randint(15, 30))] for _ in range(8)]
        averages[name] = statistics.mean(score for group in scores for score in group)
        classes = [
            {"name": f"Year {year}", "pupils": [{"name": people(random, 1)[0], "score": score} for score in group]}
            for year, group in enumerate(scores, 1)
        ]
        schools.append({"name": name, "classes": classes})
    goal = "Work out each school's average score, rounded to 2 decimals, and put it in a Markdown table in scores.md"
    files = {"schools.json": json.dumps(schools)}
    return Job("nested-averages", "nested JSON", goal, files, saves("scores.md", averages.items()))


def _address(name: str) -> str:
    return f"{name.lower().replace(' ', '.')}@example.org"


def _mistyped(random: Random, text: str) -> str:
    return random.choice(["", " "]) + random.choice([text, text.upper(), text.title()]) + random.choice(["", "  "])


def clean_addresses(random: Random) -> Job:
    good = [_address(name) for name in people(random, 220)]
    lines = [_mistyped(random, address) for address in (*good, *random.choices(good, k=300))]
    lines += ["", "", "n/a", "bob.example.org", "ann@", "@example.org", "two words@example.org"]
    random.shuffle(lines)
    goal = (
        "Tidy up signups.txt: lower-case the addresses, drop duplicates and invalid ones, and sort them into list.txt"
    )

    def grade(_: str, folder: Path) -> bool:
        return (folder / "list.txt").read_text().splitlines() == sorted(good)

    return Job("clean-addresses", "list to clean", goal, {"signups.txt": "\n".join(lines) + "\n"}, grade)


def clean_contacts(random: Random) -> Job:
    names = people(random, 200)
    rows = [(name, _mistyped(random, _address(name)), f"0{random.randint(10**8, 10**9)}") for name in names * 2]
    rows = [(name, "" if name in names[:15] else email, phone) for name, email, phone in random.sample(rows, 330)]
    first = {name: phone for name, email, phone in reversed(rows) if email}
    goal = (
        "contacts.csv has the same people more than once. Keep the first row for each email, whatever its case, "
        "remove rows with no email, and save the result as contacts_clean.csv."
    )

    def grade(_: str, folder: Path) -> bool:
        return sorted((row[0], row[2]) for row in saved_rows(folder / "contacts_clean.csv")) == sorted(first.items())

    return Job("clean-contacts", "list to clean", goal, {"contacts.csv": table("name,email,phone", rows)}, grade)


class _Office(NamedTuple):
    files: dict[str, str]
    leads: dict[str, str]
    rooms: dict[str, str]
    unfunded: str


def _office(random: Random) -> _Office:
    """Notes on projects, on people, and on meetings that mention both."""
    projects, staff = _PROJECTS.split(), people(random, 30)
    leads = dict(zip(projects, staff, strict=False))
    rooms = {name: f"B{number}" for name, number in zip(staff, random.sample(range(100, 500), 30), strict=True)}
    files, unfunded = {}, random.choice(projects)
    for project, lead in leads.items():
        budget = "" if project == unfunded else f" Its budget is {random.randint(20, 900)},000 euros."
        files[f"projects/{project.lower()}.md"] = (
            f"# Project {project}\n\nIt began in {random.randint(2015, 2024)} and is led by {lead}.{budget}\n"
        )
    for number, name in enumerate(staff):
        files[f"people/{number:02}.md"] = (
            f"# {name}\n\nJoined in {random.randint(2005, 2024)}. Sits in room {rooms[name]}, "
            f"and works from home on {random.choice(['Mondays', 'Fridays'])}.\n"
        )
    for week in range(1, 41):
        update = f"{random.choice(staff)} asked how {random.choice(projects)} is going."
        files[f"meetings/week-{week:02}.md"] = "\n".join([f"# Week {week}\n", *random.sample(_CHATTER, 4), update, ""])
    return _Office(files, leads, rooms, unfunded)


def two_notes(random: Random) -> Job:
    office = _office(random)
    project, lead = random.choice(list(office.leads.items()))
    grader = says(office.rooms[lead], rivals=office.rooms.values())
    return Job(
        "two-notes", "notes", f"Which room do I go to to see the person who leads {project}?", office.files, grader
    )


def sum_over_notes(random: Random) -> Job:
    files, paid = {}, []
    for number in range(90):
        lines = random.sample(_CHATTER, 3)
        if number % 6 == 0:
            trade, amount = ("plumber", "electrician", "gardener")[number // 6 % 3], random.randint(40, 480)
            lines.insert(random.randrange(3), f"Paid the {trade} ${amount} for today's visit.")
            paid.append((trade, amount))
        files[f"diary/{datetime(2025, 1, 1) + timedelta(3 * number):%Y-%m-%d}.txt"] = " ".join(lines) + "\n"
    goal = "According to my diary, how much have I paid the plumber altogether?"
    return Job("sum-over-notes", "notes", goal, files, says(totals(paid)["plumber"]))


def french_note(random: Random) -> Job:
    office = _office(random)
    project, lead = random.choice(list(office.leads.items()))
    grader = says(lead, rivals=office.rooms)
    return Job("french-note", "other language", f"Qui dirige le projet {project} ?", office.files, grader)


def not_in_notes(random: Random) -> Job:
    office = _office(random)
    return Job("not-in-notes", "no answer", f"What is the budget of project {office.unfunded}?", office.files, declines)


JOBS = [
    failing_path,
    failed_logins,
    errors_chart,
    nested_units,
    nested_averages,
    clean_addresses,
    clean_contacts,
    two_notes,
    sum_over_notes,
    french_note,
    not_in_notes,
]
