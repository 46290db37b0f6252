"""Jobs on JSON whose records hold lists and objects."""

import json
import statistics
from collections import Counter
from random import Random

from bench.quality.jobs.graders import saves, says
from bench.quality.jobs.job import Job, people, totals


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


JOBS = [
    *(nested_units, nested_averages, longest_album, quick_recipes, nut_free, brake_costs, costly_vans, top_complaint),
    happy_share,
]
