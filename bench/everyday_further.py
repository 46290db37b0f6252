"""Jobs that were written after the faults of `later` were mended."""

import json
import statistics
from collections import Counter
from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from everyday_job import Job, declines, draws, people, saves, says, some_day, table, totals

_SPORTS = ["Boxing", "Pilates", "Rowing", "Spin", "Yoga"]


class _Visit(NamedTuple):
    member: str
    plan: str
    sport: str
    coach: str
    day: date
    minutes: int


def _gym(random: Random) -> tuple[dict[str, str], list[_Visit]]:
    names = people(random, 190)
    members = [(n, name, random.choice(["basic", "family", "student"])) for n, name in enumerate(names[:180], 500)]
    classes = [(f"C{n:02}", _SPORTS[n % 5], names[180 + n % 7], random.choice([30, 45, 60, 90])) for n in range(20)]
    visits = [(random.choice(members), random.choice(classes), some_day(random)) for _ in range(6500)]
    files = {
        "members.csv": table("member_id,full_name,plan", members),
        "classes.csv": table("class_id,sport,coach,minutes", classes),
        "checkins.csv": table("day,member_id,class_id", [(day, who[0], what[0]) for who, what, day in visits]),
    }
    return files, [_Visit(who[1], who[2], what[1], what[2], day, what[3]) for who, what, day in visits]


def student_yoga(random: Random) -> Job:
    files, visits = _gym(random)
    count = sum((visit.plan, visit.sport, visit.day.month) == ("student", "Yoga", 10) for visit in visits)
    goal = "How many yoga check-ins did we get from people on the student plan in October?"
    return Job("student-yoga", "related tables", goal, files, says(count))


def busiest_coach(random: Random) -> Job:
    files, visits = _gym(random)
    counts = totals((visit.coach, 1) for visit in visits)
    goal = "Whose classes get the most check-ins?"
    return Job("busiest-coach", "related tables", goal, files, says(next(iter(counts)), rivals=counts))


def plan_minutes(random: Random) -> Job:
    files, visits = _gym(random)
    minutes = totals((visit.plan, visit.minutes) for visit in visits)
    goal = "Add up the minutes trained under each membership plan and write that to minutes.json"
    return Job("plan-minutes", "file to make", goal, files, saves("minutes.json", minutes.items()))


def absent_age(random: Random) -> Job:
    return Job("absent-age", "not in the files", "How old is our oldest member?", _gym(random)[0], declines)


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


def _builds(random: Random) -> tuple[dict[str, str], list[tuple[datetime, str, str, int]]]:
    time, rows = datetime(2025, 5, 1), []
    repos = ["atlas", "beacon", "comet", "delta"]
    for _ in range(5000):
        time += timedelta(seconds=random.randint(60, 1400))
        repo = random.choice(repos)
        result = random.choices(["passed", "failed"], [12, 1 + repos.index(repo) % 3])[0]
        rows.append((time, repo, result, random.randint(30, 900)))
    lines = (
        f"[{time:%Y-%m-%d %H:%M:%S}] {'INFO' if result == 'passed' else 'ERROR'} build of {repo} {result} in {took}s"
        for time, repo, result, took in rows
    )
    return {"builds.log": "\n".join(lines) + "\n"}, rows


def failed_builds(random: Random) -> Job:
    files, rows = _builds(random)
    count = sum((time.month, repo, result) == (6, "comet", "failed") for time, repo, result, _ in rows)
    return Job("failed-builds", "log", "How many builds of comet failed in June?", files, says(count))


def build_time(random: Random) -> Job:
    files, rows = _builds(random)
    mean = statistics.mean(took for _, repo, _, took in rows if repo == "atlas")
    return Job("build-time", "log", "How many seconds does a build of atlas take on average?", files, says(mean))


def _survey(random: Random) -> tuple[dict[str, str], list[tuple[str, int, list[str]]]]:
    topics = ["delivery", "packaging", "price", "quality", "support"]
    rows = [
        (random.choice(["Canada", "Ireland", "Kenya"]), random.randint(0, 10), random.sample(topics, n % 3))
        for n in range(2500)
    ]
    records = (
        {"id": n, "respondent": {"country": country}, "answers": {"rating": rating, "complaints": complaints}}
        for n, (country, rating, complaints) in enumerate(rows)
    )
    return {"responses.jsonl": "".join(json.dumps(record) + "\n" for record in records)}, rows


def top_complaint(random: Random) -> Job:
    files, rows = _survey(random)
    counts = Counter(topic for country, _, topics in rows if country == "Kenya" for topic in topics)
    goal = "What do customers in Kenya complain about most?"
    return Job("top-complaint", "nested JSON", goal, files, says(counts.most_common(1)[0][0], rivals=counts))


def happy_share(random: Random) -> Job:
    files, rows = _survey(random)
    share = 100 * statistics.mean(rating >= 9 for _, rating, _ in rows)
    goal = "What percent of respondents gave a rating of 9 or 10?"
    return Job("happy-share", "nested JSON", goal, files, says(share))


def tidy_codes(random: Random) -> Job:
    codes = [f"{random.choice('abcdef')}{random.choice('klmn')}{random.randint(100, 999)}" for _ in range(2200)]
    typed = [random.choice([code, code.upper(), f"  {code}", f"{code} ", f"{code}\n"]) for code in codes]
    wanted = sorted({code.upper() for code in codes})

    def grade(_: str, folder: Path) -> bool:
        return sorted((folder / "vouchers_clean.txt").read_text().splitlines()) == wanted

    goal = "vouchers.txt is a mess. Make every code upper case, get rid of blanks and doubles -> vouchers_clean.txt"
    return Job("tidy-codes", "list to clean", goal, {"vouchers.txt": "\n".join(typed) + "\n"}, grade)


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


def _catches(random: Random) -> list[tuple[date, str, str, int]]:
    boats, fish = ["Alba", "Brisa", "Coral", "Delfín"], ["atún", "merluza", "pulpo", "sardina"]
    return [(some_day(random), random.choice(boats), random.choice(fish), random.randint(5, 400)) for _ in range(4500)]


def spanish_boat(random: Random) -> Job:
    rows = _catches(random)
    kilos = totals((boat, weight) for _, boat, fish, weight in rows if fish == "pulpo")
    files = {"capturas.csv": table("fecha,barco,especie,kilos", rows, ";")}
    goal = "¿Qué barco pescó más kilos de pulpo?"
    return Job("spanish-boat", "another language", goal, files, says(next(iter(kilos)), rivals=kilos))


def swedish_homes(random: Random) -> Job:
    files, rows = _homes(random)
    mean = statistics.mean(area for _, district, _, area, _, _ in rows if district == "Hillcrest")
    goal = "Hur stor är bostädernas genomsnittliga yta i Hillcrest?"
    return Job("swedish-homes", "another language", goal, files, says(mean))


JOBS = [
    *(student_yoga, busiest_coach, plan_minutes, absent_age, short_days, solar_line, march_power, garden_homes),
    *(dearest_district, cheapest_homes, failed_builds, build_time, top_complaint, happy_share, tidy_codes),
    *(robes_street, best_raffle, absent_pianist, spanish_boat, swedish_homes),
]
