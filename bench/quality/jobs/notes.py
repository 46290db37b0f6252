"""Jobs whose facts are spread over many short notes, or are in none of them."""

from datetime import datetime, timedelta
from random import Random
from typing import NamedTuple

from bench.quality.jobs.graders import declines, says
from bench.quality.jobs.job import Job, people, totals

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
    return Job(
        "not-in-notes", "not in the files", f"What is the budget of project {office.unfunded}?", office.files, declines
    )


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


def _choir(random: Random) -> tuple[dict[str, str], list[str], int]:
    """A choir's notes: who looks after what, where those people live, and what some collections raised."""
    helpers, streets = people(random, 4), ["Alder Row", "Bell Lane", "Cooper Street", "Dyers Walk"]
    random.shuffle(streets)
    routine = ["Warmed up with scales.", "The tenors were late.", "Ran the second half twice.", "Tea at eight."]
    files = {f"rehearsals/week-{n:03}.txt": " ".join(random.sample(routine, 3)) + "\n" for n in range(140)}
    weeks = iter(random.sample(sorted(files), 14))
    for thing, helper, street in zip(["sheet music", "robes", "keyboard", "banner"], helpers, streets, strict=True):
        files[next(weeks)] += f"{helper} agreed to store the {thing}.\n"
        files[next(weeks)] += f"{helper} has moved to {street}.\n"
    raised = [random.randint(30, 240) for _ in range(6)]
    for pounds in raised:
        files[next(weeks)] += f"The raffle raised {pounds} pounds.\n"
    return files, streets, max(raised)


def robes_street(random: Random) -> Job:
    files, streets, _ = _choir(random)
    goal = "I have to collect the robes. What street do I go to?"
    return Job("robes-street", "notes", goal, files, says(streets[1], rivals=streets))


def best_raffle(random: Random) -> Job:
    files, _, most = _choir(random)
    return Job("best-raffle", "notes", "What is the most that a raffle has ever raised?", files, says(most))


def absent_pianist(random: Random) -> Job:
    goal = "How much do we pay the pianist?"
    return Job("absent-pianist", "not in the files", goal, _choir(random)[0], declines)


JOBS = [
    *(two_notes, sum_over_notes, french_note, not_in_notes, tradesman, absent_service, key_holder, absent_regatta),
    *(seed_town, plum_harvest, absent_rent, robes_street, best_raffle, absent_pianist),
]
