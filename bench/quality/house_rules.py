"""Whether ten house rules are followed in questions that use other words, and only there.

    python -m bench.quality.house_rules --model smollm3-3b --tool query_table

It takes the options of bench.quality. The set `rule` has three questions for each rule, of which only the first has
the rule's own term. The set `no-rule` has questions on the same columns to which no rule belongs. A model wrote the
rules and the questions, and said which belongs to which.
"""

import argparse
import sys
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, fields
from datetime import date, timedelta
from fnmatch import fnmatch
from itertools import zip_longest
from random import Random

from bench.quality.__main__ import measure, parse_options
from bench.quality.data import Item
from bench.quality.jobs.graders import says
from bench.quality.jobs.job import CITIES, Job, table
from bench.quality.results import Run
from planloop_contracts.base import PlanloopError


@dataclass(frozen=True)
class Order:
    ordered: date
    customer: str
    city: str
    product: str
    channel: str
    status: str
    quantity: int
    price: int
    unit_cost: int
    days_to_ship: int
    rating: int


Answer = Callable[[list[Order]], float]
_PRODUCTS = {"kettle": (34, 19), "toaster": (45, 26), "blender": (79, 41), "lamp": (23, 9), "rug": (120, 67)}


def _count(test: Callable[[Order], bool]) -> Answer:
    return lambda orders: sum(map(test, orders))


def _total(value: Callable[[Order], float], test: Callable[[Order], bool] = lambda _: True) -> Answer:
    return lambda orders: sum(map(value, filter(test, orders)))


def _units(test: Callable[[Order], bool]) -> Answer:
    return _total(lambda o: o.quantity, test)


def _revenue(test: Callable[[Order], bool]) -> Answer:
    return _total(lambda o: o.quantity * o.price, lambda o: o.status != "refunded" and test(o))


def _margin(test: Callable[[Order], bool]) -> Answer:
    return _total(lambda o: o.quantity * (o.price - o.unit_cost), test)


_WEST, _APPLIANCES, _DIRECT = ("Bristol", "Cardiff", "Exeter"), ("kettle", "toaster", "blender"), ("web", "phone")
RULES: dict[str, dict[str, Answer]] = {
    "Revenue means quantity times price, leaving out orders whose status is refunded.": {
        "How much revenue came from Leeds?": _revenue(lambda o: o.city == "Leeds"),
        "What was our turnover on lamps?": _revenue(lambda o: o.product == "lamp"),
        "How much money did we take in altogether?": _revenue(lambda _: True),
    },
    "Margin is quantity times the difference between price and unit_cost.": {
        "Give me the total margin on rugs.": _margin(lambda o: o.product == "rug"),
        "How much profit did we make in York?": _margin(lambda o: o.city == "York"),
        "What did we earn on toasters after costs?": _margin(lambda o: o.product == "toaster"),
    },
    "A bulk order is one with a quantity of 12 or more.": {
        "Count the bulk orders from Oxford.": _count(lambda o: o.quantity >= 12 and o.city == "Oxford"),
        "How many large orders did we get?": _count(lambda o: o.quantity >= 12),
        "How many wholesale-sized purchases were for lamps?": _count(
            lambda o: o.quantity >= 12 and o.product == "lamp"
        ),
    },
    "An order is late when days_to_ship is more than 6.": {
        "How many rug orders were late?": _count(lambda o: o.days_to_ship > 6 and o.product == "rug"),
        "How many shipments were delayed?": _count(lambda o: o.days_to_ship > 6),
        "How many orders went out on time?": _count(lambda o: o.days_to_ship <= 6),
    },
    "The West is the cities Bristol, Cardiff and Exeter.": {
        "How many orders came from the West?": _count(lambda o: o.city in _WEST),
        "How many units did the western region order?": _units(lambda o: o.city in _WEST),
        "Count the refunded orders in our westerly territory.": _count(
            lambda o: o.city in _WEST and o.status == "refunded"
        ),
    },
    "Appliances are the products kettle, toaster and blender.": {
        "How many orders were for appliances?": _count(lambda o: o.product in _APPLIANCES),
        "How many units of electrical kitchen goods were ordered?": _units(lambda o: o.product in _APPLIANCES),
        "How many orders for kitchen gadgets came from Dundee?": _count(
            lambda o: o.product in _APPLIANCES and o.city == "Dundee"
        ),
    },
    "An unhappy order is one with a rating of 3 or less.": {
        "How many unhappy orders came from Norwich?": _count(lambda o: o.rating <= 3 and o.city == "Norwich"),
        "How many orders left the buyer dissatisfied?": _count(lambda o: o.rating <= 3),
        "How many lamp orders got a bad review?": _count(lambda o: o.rating <= 3 and o.product == "lamp"),
    },
    "The financial year 2025 runs from 2024-04-01 to 2025-03-31.": {
        "How many orders were placed in the financial year 2025?": _count(
            lambda o: date(2024, 4, 1) <= o.ordered <= date(2025, 3, 31)
        ),
        "How many units were ordered in fiscal 2025?": _units(
            lambda o: date(2024, 4, 1) <= o.ordered <= date(2025, 3, 31)
        ),
        "Count the rug orders of FY25.": _count(
            lambda o: date(2024, 4, 1) <= o.ordered <= date(2025, 3, 31) and o.product == "rug"
        ),
    },
    "The backlog is the orders whose status is packed or waiting.": {
        "How many orders are in the backlog?": _count(lambda o: o.status in ("packed", "waiting")),
        "How many units do we still have to send out?": _units(lambda o: o.status in ("packed", "waiting")),
        "How many outstanding orders does Leeds have?": _count(
            lambda o: o.status in ("packed", "waiting") and o.city == "Leeds"
        ),
    },
    "Direct sales are orders through the channel web or phone.": {
        "How many direct sales did we make?": _count(lambda o: o.channel in _DIRECT),
        "How many units did we sell with no middleman?": _units(lambda o: o.channel in _DIRECT),
        "How many orders from York came straight to us?": _count(lambda o: o.channel in _DIRECT and o.city == "York"),
    },
}
WITHOUT_RULE: dict[str, Answer] = {
    "How many orders are there?": len,
    "How many orders came from Bristol?": _count(lambda o: o.city == "Bristol"),
    "How many orders were refunded?": _count(lambda o: o.status == "refunded"),
    "What is the total quantity of kettles ordered?": _units(lambda o: o.product == "kettle"),
    "What is the highest price?": lambda orders: max(o.price for o in orders),
    "How many orders have a rating of 5?": _count(lambda o: o.rating == 5),
    "How many orders took exactly 2 days to ship?": _count(lambda o: o.days_to_ship == 2),
    "How many orders were placed in 2025?": _count(lambda o: o.ordered.year == 2025),
    "How many orders came by phone?": _count(lambda o: o.channel == "phone"),
    "How many different customers are there?": lambda orders: len({o.customer for o in orders}),
    "How many orders have a quantity of 1?": _count(lambda o: o.quantity == 1),
    "What is the lowest unit cost?": lambda orders: min(o.unit_cost for o in orders),
    "How many orders have the status packed?": _count(lambda o: o.status == "packed"),
    "How many toaster orders came from Cardiff?": _count(lambda o: (o.product, o.city) == ("toaster", "Cardiff")),
    "What is the largest quantity in one order?": lambda orders: max(o.quantity for o in orders),
}
_RULE_OF = {question: rule for rule, questions in RULES.items() for question in questions}


def _orders(random: Random) -> Iterable[Order]:
    for _ in range(600):
        product, day = random.choice(list(_PRODUCTS)), date(2024, 1, 1) + timedelta(random.randrange(730))
        buyer = f"C{random.randrange(100, 190)}", random.choice(CITIES)
        channel = random.choice([*_DIRECT, "reseller", "market"])
        status = random.choice(["shipped"] * 6 + ["refunded", "packed", "waiting"])
        sold = random.randint(1, 20), *_PRODUCTS[product]
        yield Order(day, *buyer, product, channel, status, *sold, random.randint(1, 10), random.randint(1, 5))


def items_for(options: argparse.Namespace) -> list[Item]:
    """The rules take turns, so that a run of a few items has some of each."""
    orders = list(_orders(Random(options.seed)))
    files = {
        "orders.csv": table(",".join(field.name for field in fields(Order)), map(astuple, orders)),
        "AGENTS.md": "# House rules\n\n" + "".join(f"- {rule}\n" for rule in RULES),
    }

    def items(name: str, questions: Iterable[tuple[str, Answer]]) -> list[Item]:
        jobs = (Job(name, name, question, files, says(answer(orders))) for question, answer in questions)
        made = (Item(name, {"id": f"{name}-{n}", "goal": j.goal, "files": files}, j) for n, j in enumerate(jobs, 1))
        is_wanted = any(fnmatch(name, pattern) for pattern in options.sets)
        chosen = [item for item in made if is_wanted and (not options.ids or item.id in options.ids)]
        return chosen[options.skip :][: options.items]

    in_turns = (pair for turn in zip(*(each.items() for each in RULES.values()), strict=True) for pair in turn)
    sets = items("rule", in_turns), items("no-rule", WITHOUT_RULE.items())
    return [item for turn in zip_longest(*sets) for item in turn if item]


def recall_report(items: list[Item], run: Run) -> str:
    """Which rules the answers named, whether or not they were right."""
    rows = run.rows(items)
    goals = {item.goal: rows[item.key]["attempt"]["rules"] for item in items if item.key in rows}
    missed = [goal for goal, rules in goals.items() if goal in _RULE_OF and _RULE_OF[goal] not in rules]
    strays = {goal: stray for goal, rules in goals.items() if (stray := [r for r in rules if r != _RULE_OF.get(goal)])}
    needing = len(goals.keys() & _RULE_OF)
    return "\n".join(
        [
            f"The rule was used in {needing - len(missed)} of {needing} questions that need one.",
            *(f"  missed: {goal}" for goal in missed),
            f"A rule was used where it does not belong in {len(strays)} of {len(goals)} questions.",
            *(f"  {goal} {stray}" for goal, stray in strays.items()),
        ]
    )


def main(arguments: list[str] | None = None) -> None:
    options = parse_options(arguments)
    items = items_for(options)
    for run in measure(items, options):
        print(f"\n{run.label}: {recall_report(items, run)}")


if __name__ == "__main__":
    try:
        main()
    except PlanloopError as error:
        sys.exit(error.message)
