"""Two sets of ten everyday goals, each with a folder generated from a seed and an answer computed from it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random

_PLANTS = ["Basil", "Clover", "Dahlia", "Fennel", "Heather", "Iris", "Jasmine", "Lupin", "Myrtle", "Nettle", "Orchid"]


@dataclass(frozen=True)
class Goal:
    name: str
    text: str
    files: dict[str, str]
    present: Sequence[str | float]
    absent: Sequence[str] = field(default_factory=list)
    output: str | None = None
    """The file that must be written, and is then judged in place of the answer."""

    def is_met(self, answer: str, written: Mapping[str, str]) -> bool:
        if set(written) != ({self.output} if self.output else set()):
            return False
        text = (written[self.output] if self.output else answer).lower()
        figure = r"\d+(?:\.\d+)?"
        numbers = [float(found) for reading in (text, text.replace(",", "")) for found in re.findall(figure, reading)]
        return not any(word.lower() in text for word in self.absent) and all(
            fact.lower() in text if isinstance(fact, str) else any(abs(number - fact) < 0.0051 for number in numbers)
            for fact in self.present
        )


def _table(header: str, rows: Iterable[Sequence[object]], separator: str = ",") -> str:
    return "".join(separator.join(map(str, row)) + "\n" for row in (header.split(","), *rows))


def _small_total(random: Random) -> Goal:
    rows = [
        (
            date(2025, 4, day),
            ("Harbour", "Library", "Orchard")[day % 3],
            random.choice("ABC"),
            random.randint(2, 16) / 2,
        )
        for day in range(1, 21)
    ]
    files = {"timesheet.csv": _table("date,project,team,hours", rows, ";")}
    hours = sum(row[3] for row in rows if row[1] == "Library")
    return Goal("small-total", "How many hours went into the Library project?", files, [hours])


def _small_best(random: Random) -> Goal:
    heights = random.sample(range(15, 190), len(_PLANTS))
    rows = [(plant, ("sun", "shade")[n % 2], heights[n]) for n, plant in enumerate(_PLANTS)]
    tallest = max((row for row in rows if row[1] == "shade"), key=lambda row: row[2])[0]
    files = {"garden/plants.csv": _table("Plant,Light,Height (cm)", rows), "garden/todo.txt": "Mend the fence.\n"}
    others = [plant for plant in _PLANTS if plant != tallest]
    return Goal("small-best", "Tell me the tallest plant that grows in shade.", files, [tallest], others)


def _rides(random: Random) -> list[tuple[int, date, str, str, int]]:
    stations, riders = ["Canal", "Depot", "Museum", "Stadium", "University", "Zoo"], ["member", "casual"]
    days = [date(2025, 1, 1) + timedelta(random.randrange(365)) for _ in range(10_000)]
    return [
        (n, day, random.choice(stations), random.choice(riders), random.randint(3, 90)) for n, day in enumerate(days)
    ]


def _large_average(random: Random) -> Goal:
    rides = _rides(random)
    minutes = [ride[4] for ride in rides if ride[2:4] == ("Museum", "casual")]
    text = "In rides.csv, how long is the average ride by casual riders who start at Museum?"
    files = {"rides.csv": _table("ride,day,start_station,rider_type,minutes", rides)}
    return Goal("large-average", text, files, [sum(minutes) / len(minutes)])


def _large_report(random: Random) -> Goal:
    rides = _rides(random)
    counts = Counter(ride[2] for ride in rides)
    files = {"rides.csv": _table("ride,day,start_station,rider_type,minutes", rides)}
    text = "Count the rides from each station and save the table as stations.csv."
    return Goal("large-report", text, files, [f"{name},{count}" for name, count in counts.items()], [], "stations.csv")


def _compare_tables(random: Random) -> Goal:
    before = {plant: random.randint(40, 90) for plant in _PLANTS}
    drops = dict(zip(_PLANTS, random.sample(range(-30, 25), len(_PLANTS)), strict=True))
    files = {
        "stock_monday.csv": _table("plant,trays", before.items()),
        "stock_friday.csv": _table(
            "plant,trays", [(plant, before[plant] - drops[plant]) for plant in reversed(_PLANTS)]
        ),
    }
    worst = max(drops, key=drops.__getitem__)
    text = "Which plant's stock fell the most from Monday to Friday?"
    return Goal("compare-tables", text, files, [worst], [plant for plant in _PLANTS if plant != worst])


def _fact_in_notes(random: Random) -> Goal:
    room, other = random.sample(range(110, 480), 2)
    files = {
        "2025-02-03.md": f"# Choir\nRehearsals move to room {other} from March. Bring the blue folder.\n",
        "2025-02-10.md": "# Garden club\nSeed orders close on the 20th. We need two more watering cans.\n",
        "2025-02-17.md": f"# Odds and ends\nThe boiler was serviced.\n\nThe spare projector is kept in room {room}.\n",
        "2025-02-24.md": "# Book group\nNext month we read short stories. The projector was not needed.\n",
        "2025-03-03.md": "# Kitchen\nThe dishwasher leaks. A plumber comes on Thursday.\n",
    }
    return Goal("fact-in-notes", "Where do we keep the spare projector?", files, [room], [str(other)])


def _word_problem(random: Random) -> Goal:
    trays, rolls, kept, price = random.randint(11, 19), 24, 6 * random.randint(3, 9), random.randint(3, 7)
    text = (
        f"A bakery bakes {trays} trays of {rolls} rolls. It keeps {kept} rolls for its cafe and sells the rest in "
        f"bags of 6 at ${price} a bag. How much do the bags bring in?"
    )
    return Goal("word-problem", text, {}, [(trays * rolls - kept) // 6 * price])


def _arithmetic(random: Random) -> Goal:
    first, second, third = (random.randint(10_000, 99_999) for _ in range(3))
    text = f"What do you get if you add {first} to {second} and multiply the sum by {third}?"
    return Goal("arithmetic", text, {}, [(first + second) * third])


def _write_from_note(random: Random) -> Goal:
    tasks = random.sample(["book the hall", "print the posters", "order the chairs", "email the band"], 3)
    minutes = (
        f"# Fair committee\nThe weather was fine last year.\nThe treasurer will {tasks[0]}.\n"
        f"Ticket prices stay the same.\nThe secretary will {tasks[1]}, and the chair will {tasks[2]}.\n"
    )
    text = "Pull the action items out of minutes.md and write them to actions.md as a checklist."
    return Goal("write-from-note", text, {"minutes.md": minutes}, tasks, ["weather"], "actions.md")


def _write_message(random: Random) -> Goal:
    day, flat = random.choice(["Monday", "Wednesday", "Saturday"]), random.randint(11, 48)
    text = (
        f"Draft a short notice telling the neighbours that flat {flat} is being painted on {day}. Save it as notice.txt"
    )
    return Goal("write-message", text, {}, [day, flat, "paint"], [], "notice.txt")


def _cheapest(random: Random) -> Goal:
    prices = dict(zip(_PLANTS, random.sample(range(150, 990), len(_PLANTS)), strict=True))
    rows = [(plant, ("pot", "tray")[n % 2], prices[plant] / 100) for n, plant in enumerate(_PLANTS)]
    best = min((row for row in rows if row[1] == "pot"), key=lambda row: row[2])[0]
    files = {"catalogue.csv": _table("name,sold_as,price", rows)}
    return Goal("cheapest", "What's the cheapest thing that is sold as a pot?", files, [best])


def _small_count(random: Random) -> Goal:
    rows = [(f"INV-{100 + n}", random.choice(["paid", "overdue"]), random.randint(50, 900)) for n in range(15)]
    owed = sum(amount for _, status, amount in rows if status == "overdue")
    files = {"invoices.csv": _table("invoice,status,amount", rows)}
    return Goal("overdue", "How much money is overdue in total?", files, [owed])


def _parcels(random: Random) -> tuple[list[tuple[int, str, str, int]], dict[str, str]]:
    depots, services = ["Leeds", "York", "Hull", "Derby", "Bath"], ["express", "standard"]
    rows = [(n, random.choice(depots), random.choice(services), random.randint(1, 30)) for n in range(10_000)]
    return rows, {"parcels.csv": _table("parcel,depot,service,kg", rows)}


def _large_best(random: Random) -> Goal:
    rows, files = _parcels(random)
    [(depot, _)] = Counter(row[1] for row in rows if row[2] == "express").most_common(1)
    return Goal("large-best", "Which depot handled the most express parcels?", files, [depot])


def _large_count(random: Random) -> Goal:
    rows, files = _parcels(random)
    heavy = sum(row[1] == "Hull" and row[3] > 25 for row in rows)
    return Goal("large-count", "How many parcels from Hull weigh more than 25 kg?", files, [heavy])


def _compare_scores(random: Random) -> Goal:
    teams = ["Otters", "Herons", "Foxes", "Badgers", "Wrens"]
    first = {team: random.randint(20, 60) for team in teams}
    gains = dict(zip(teams, random.sample(range(-9, 19), len(teams)), strict=True))
    second = {team: first[team] + gains[team] for team in teams}
    files = {"round1.csv": _table("team,points", first.items()), "round2.csv": _table("team,points", second.items())}
    best = max(teams, key=gains.__getitem__)
    text = "Which team improved the most between round1.csv and round2.csv?"
    return Goal("compare-scores", text, files, [best], [team for team in teams if team != best])


def _compare_lists(random: Random) -> Goal:
    missing = random.choice(_PLANTS)
    delivered = [plant for plant in reversed(_PLANTS) if plant != missing]
    files = {"ordered.txt": "\n".join(_PLANTS) + "\n", "delivered.txt": "\n".join(delivered) + "\n"}
    return Goal("compare-lists", "What did we order that was not delivered?", files, [missing], delivered)


def _date_in_notes(random: Random) -> Goal:
    day = random.randint(11, 28)
    files = {
        "insurance.txt": f"The van's policy is with Harbour Mutual. It must be renewed by {day} October.\n",
        "garage.txt": "The van was serviced on 3 June, and got new brake pads.\n",
        "keys.txt": "The spare key to the van hangs in the office.\n",
        "parking.txt": "The parking permit was renewed on 9 January.\n",
    }
    return Goal("date-in-notes", "By when do I have to renew the van insurance?", files, [day, "October"])


def _fuel(random: Random) -> Goal:
    distance, rate = random.randint(3, 9) * 100, random.randint(5, 9)
    text = f"My car uses {rate} litres per 100 km and fuel costs 1.80 a litre. What does a {distance} km trip cost?"
    return Goal("fuel", text, {}, [distance / 100 * rate * 1.8])


def _product(random: Random) -> Goal:
    first, second, third = (random.randint(10_000, 99_999) for _ in range(3))
    return Goal("product", f"Multiply {first} by {second}, then take away {third}.", {}, [first * second - third])


def _write_total(random: Random) -> Goal:
    rows = [(plant, random.randint(2, 40)) for plant in _PLANTS]
    text = "Work out how many seedlings we have in all, and write the number to total.txt"
    files = {"seedlings.csv": _table("plant,seedlings", rows)}
    return Goal("write-total", text, files, [sum(count for _, count in rows)], [], "total.txt")


SETS: dict[str, list[Callable[[Random], Goal]]] = {
    "tuned": [
        _small_total,
        _small_best,
        _large_average,
        _large_report,
        _compare_tables,
        _fact_in_notes,
        _word_problem,
        _arithmetic,
        _write_from_note,
        _write_message,
    ],
    "unseen": [
        _cheapest,
        _small_count,
        _large_best,
        _large_count,
        _compare_scores,
        _compare_lists,
        _date_in_notes,
        _fuel,
        _product,
        _write_total,
    ],
}
"""Planning was mended after the first set had run, and not after the second."""


def goals(name: str, seed: int) -> list[Goal]:
    return [make(Random(f"{seed} {make.__name__}")) for make in SETS[name]]
