"""Jobs in one folder that holds tables and notes side by side, so that each must first find where its answer is."""

from datetime import date
from random import Random
from typing import NamedTuple

from bench.quality.jobs.graders import declines, saves, says
from bench.quality.jobs.job import Job, people, some_day, table, totals

_WORK = ["brakes", "chain", "gears", "puncture", "wheel"]


class _Repair(NamedTuple):
    town: str
    work: str
    mechanic: str
    day: date
    minutes: int
    price: int


class _Shop(NamedTuple):
    files: dict[str, str]
    repairs: list[_Repair]
    keyholder: str
    agent: str
    months: int
    notice: int
    daily: int
    helmet: int
    bonus: int
    alarm: int


def _shop(random: Random) -> _Shop:
    names = people(random, 150)
    keyholder, agent, *mechanics = names[:7]
    clients = [(n, name, random.choice(["Ely", "Hythe", "Rye", "Wells"])) for n, name in enumerate(names[7:], 100)]
    done = [
        (random.choice(clients), random.choice(_WORK), random.choice(mechanics), some_day(random)) for _ in range(2400)
    ]
    repairs = [_Repair(who[2], *rest, random.randint(10, 120), random.randint(8, 160)) for who, *rest in done]
    months, notice, daily = random.randint(7, 23), random.randint(5, 11), random.randint(13, 29)
    helmet, bonus, alarm = random.randint(3, 8), random.randint(2, 7), random.randint(1000, 9999)
    notes = {
        "guarantee": f"Our repairs are guaranteed for {months} months. Punctures are not covered.",
        "hire": f"A hire bike costs {daily} pounds a day. A helmet is {helmet} pounds, once for the whole hire.",
        "closing-up": f"Lock the yard first. The alarm code is {alarm}. {keyholder} keeps the spare key.",
        "lease": f"The landlord is Marsh Estates. We must give {notice} weeks of notice to leave the unit.",
        "suppliers": "Tyres come from Northway, on Tuesdays. Chains and cables come from Ferrum, on Fridays.",
        "contacts": f"Our agent at Northway is {agent}. Ferrum takes orders only through its website.",
        "bonus": f"A mechanic earns a bonus of {bonus} pounds for each wheel repair.",
        "waste": "Old tyres go in the cage behind the yard. Oil goes in the red drum, never down the drain.",
    }
    rows = [(n, who[0], *repair[1:]) for n, ((who, *_), repair) in enumerate(zip(done, repairs, strict=True), 1)]
    stock = [(f"P{n:03}", random.choice(_WORK), random.randint(0, 60), random.randint(2, 90)) for n in range(300)]
    files = {f"office/{name}.md": f"# {name.capitalize()}\n\n{text}\n" for name, text in notes.items()} | {
        "repairs.csv": table("repair_id,client_id,work,mechanic,day,minutes,price", rows),
        "clients.csv": table("client_id,name,town", clients),
        "stock.csv": table("part,used_for,on_shelf,unit_cost", stock),
    }
    return _Shop(files, repairs, keyholder, agent, months, notice, daily, helmet, bonus, alarm)


def guarantee_length(random: Random) -> Job:
    shop = _shop(random)
    return Job("guarantee-length", "notes", "How long do we guarantee a repair?", shop.files, says(shop.months))


def spare_key(random: Random) -> Job:
    shop = _shop(random)
    return Job("spare-key", "notes", "Who has the spare key?", shop.files, says(shop.keyholder))


def lease_notice(random: Random) -> Job:
    shop = _shop(random)
    return Job(
        "lease-notice", "notes", "Find the number of weeks of notice in lease.md.", shop.files, says(shop.notice)
    )


def tyre_agent(random: Random) -> Job:
    shop = _shop(random)
    goal = "What is the name of our agent at the firm that our tyres come from?"
    return Job("tyre-agent", "notes", goal, shop.files, says(shop.agent))


def hire_price(random: Random) -> Job:
    shop = _shop(random)
    goal = "What does it cost to hire a bike for 6 days, with a helmet?"
    return Job("hire-price", "notes", goal, shop.files, says(6 * shop.daily + shop.helmet))


def alarm_code(random: Random) -> Job:
    shop = _shop(random)
    return Job("alarm-code", "notes", "I need the alarm code", shop.files, says(shop.alarm))


def wheel_bonus(random: Random) -> Job:
    shop = _shop(random)
    mechanic = shop.repairs[0].mechanic
    wheels = sum((repair.mechanic, repair.work) == (mechanic, "wheel") for repair in shop.repairs)
    goal = f"How much bonus has {mechanic} earned on wheel repairs?"
    return Job("wheel-bonus", "notes and tables", goal, shop.files, says(wheels * shop.bonus))


def punctures_mended(random: Random) -> Job:
    shop = _shop(random)
    count = sum((repair.work, repair.day.month) == ("puncture", 4) for repair in shop.repairs)
    return Job("punctures-mended", "large table", "How many punctures did we repair in April?", shop.files, says(count))


def best_town(random: Random) -> Job:
    shop = _shop(random)
    takings = totals((repair.town, repair.price) for repair in shop.repairs)
    goal = "Which town brings in the most money?"
    return Job("best-town", "related tables", goal, shop.files, says(next(iter(takings)), rivals=takings))


def mechanic_minutes(random: Random) -> Job:
    shop = _shop(random)
    minutes = totals((repair.mechanic, repair.minutes) for repair in shop.repairs)
    goal = "Save each mechanic's total minutes to minutes.csv"
    return Job("mechanic-minutes", "file to make", goal, shop.files, saves("minutes.csv", minutes.items()))


def chain_and_guarantee(random: Random) -> Job:
    shop = _shop(random)
    count = sum(repair.work == "chain" for repair in shop.repairs)
    goal = "How many chain repairs have we done, and for how many months are repairs guaranteed?"
    return Job("chain-and-guarantee", "notes and tables", goal, shop.files, says(count, shop.months))


def absent_rent(random: Random) -> Job:
    return Job(
        "absent-rent", "not in the files", "How much rent do we pay the landlord?", _shop(random).files, declines
    )


JOBS = [
    guarantee_length,
    spare_key,
    lease_notice,
    tyre_agent,
    hire_price,
    alarm_code,
    wheel_bonus,
    punctures_mended,
    best_town,
    mechanic_minutes,
    chain_and_guarantee,
    absent_rent,
]
