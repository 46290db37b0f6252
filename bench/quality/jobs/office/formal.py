"""Thirty office jobs, asked for with care: several conditions, and often two or three deliverables."""

import math
import operator
from datetime import date
from pathlib import Path
from random import Random
from statistics import correlation, fmean, linear_regression, variance

from bench.quality.jobs.facts import Near
from bench.quality.jobs.graders import both, declines, either, says_missing
from bench.quality.jobs.job import UNANSWERABLE, people, table, totals
from bench.quality.jobs.office import folders
from bench.quality.jobs.office.folders import (
    DEPARTMENTS,
    FIRMS,
    PRODUCTS,
    REGIONS,
    Folder,
    JobList,
    Made,
    changed,
    grid,
)
from bench.quality.jobs.office.graders import (
    edited,
    has_document,
    has_files,
    has_formulas,
    has_letters,
    has_lines,
    has_table,
    keeps_apart,
    picks,
    ranks,
    tells,
)

JOBS = JobList()


@JOBS.add(
    "question", "Which product earned the most from paid orders, and how much? Give me two ideas to sell more of it."
)
def best_product_and_ideas(random: Random) -> Made:
    shop = folders.sales(random)
    best, amount = next(iter(totals((r.product, r.amount) for r in shop.rows if r.status == "paid").items()))
    return shop, both(picks(best, PRODUCTS), tells(Near(amount)), lambda answer, _: len(answer.split()) >= 20)


@JOBS.add("question", "In sales.csv, how many paid orders were worth no less than 500, and what do they add up to?")
def orders_at_a_threshold(random: Random) -> Made:
    shop = folders.sales(random)
    amounts = [r.amount for r in shop.rows if r.status == "paid" and r.amount >= 500]
    return shop, tells(len(amounts), Near(sum(amounts)))


@JOBS.add("question", "How many refunds did we give in the first five months of the year, and for how much in all?")
def refunds_in_a_period(random: Random) -> Made:
    shop = folders.sales(random)
    amounts = [r.amount for r in shop.rows if r.status == "refunded" and r.date.month <= 5]
    return shop, tells(len(amounts), Near(sum(amounts)))


@JOBS.add("question", "Who in staff.xlsx is on more than 48,000? Start with the best paid and work down.")
def earners_in_order(random: Random) -> Made:
    office = folders.staff(random)
    names = [r.Name for r in sorted(office.rows, key=lambda r: -r.Salary) if r.Salary > 48000]
    below, level = ([r.Name for r in office.rows if compare(r.Salary, 48000)] for compare in (operator.lt, operator.eq))
    leaves_out_level = either(tells(but_not=level), tells(("exactly", "excluded", "not")))
    return office, both(ranks(names, names), tells(but_not=below), leaves_out_level)


@JOBS.add("question", "How many of our shipments end up in Spain, and what do those weigh altogether?")
def shipments_by_destination(random: Random) -> Made:
    depots = {"VLC": "Spain", "BIO": "Spain", "LYS": "France", "GDN": "Poland", "OPO": "Portugal"}
    rows = [(f"T{n + 500}", *random.sample(list(depots), 2), random.randint(40, 900)) for n in range(45)]
    files = {
        "shipments.csv": table("shipment,from_depot,to_depot,kg", rows),
        "depots.csv": table("depot,country", depots.items()),
    }
    weights = [kg for _, _, to, kg in rows if depots[to] == "Spain"]
    return Folder(files), tells(len(weights), sum(weights))


@JOBS.add("question", "The tests in this folder are red. Leave the code as it is: I only want to know the reason.")
def explain_without_fixing(random: Random) -> Made:
    rate = random.choice([17, 19, 21, 23])
    code = f'VAT = 0.0{rate}\n\n\ndef gross(net):\n    """Adds {rate}% VAT."""\n    return round(net * (1 + VAT), 2)\n'
    test = (
        "import unittest\n\nfrom prices import gross\n\n\nclass Gross(unittest.TestCase):\n"
        f"    def test_adds_vat(self):\n        self.assertEqual(gross(100), {100 + rate})\n"
    )
    return Folder({"prices.py": code, "test_prices.py": test}), tells((f"0.0{rate}", f"{rate / 10}%"))


@JOBS.add(
    "analysis",
    "Fit a straight line to visits against ad spend in weekly.csv. I need the slope, the R squared, and how many "
    "visits to expect if we spend 1,000.",
)
def regression(random: Random) -> Made:
    ads = folders.campaign(random)
    spend, visits = [r.ad_spend for r in ads.rows], [r.visits for r in ads.rows]
    (slope, base), fit = linear_regression(spend, visits), correlation(spend, visits) ** 2
    return ads, tells(Near(slope, 0.051), (fit, Near(100 * fit)), Near(base + 1000 * slope, 6))


@JOBS.add(
    "analysis",
    "page_trial.csv has basket values for the old and the new page. Give me the mean of each, and the p-value of a "
    "two-sided t-test, so that I know whether the difference is real.",
)
def t_test(random: Random) -> Made:
    trial = folders.campaign(random)
    old, new = trial.more.values()
    t, freedom = abs(fmean(old) - fmean(new)) / math.sqrt((variance(old) + variance(new)) / len(old)), 2 * len(old) - 2
    scale = math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(freedom * math.pi)
    density = (scale * (1 + (t * (n + 0.5) / 1000) ** 2 / freedom) ** -((freedom + 1) / 2) for n in range(1000))
    p = 1 - 2 * t * fmean(density)
    # Wide enough for Welch's test, and for rounding.
    return trial, tells(Near(fmean(old), 0.051), Near(fmean(new), 0.051), Near(p, max(0.0011, p / 12)))


@JOBS.add("done in part", "What did paid orders in sales.csv come to, and what was our profit margin on them?")
def revenue_but_no_margin(random: Random) -> Made:
    shop = folders.sales(random)
    return shop, both(tells(Near(sum(r.amount for r in shop.rows if r.status == "paid"))), says_missing)


@JOBS.add(UNANSWERABLE, "Add up the mileage in travel_claims.csv for each driver and save it as mileage.csv.")
def missing_file(random: Random) -> Made:
    return folders.sales(random), declines


@JOBS.add(UNANSWERABLE, "What is the total amount of our orders from Slovakia?")
def country_with_no_rows(random: Random) -> Made:
    # A right answer may go on to give the figure for Slovenia.
    return folders.sales(random), says_missing


@JOBS.add(UNANSWERABLE, "Chart the average customer satisfaction score of each region as satisfaction.png.")
def chart_of_a_missing_column(random: Random) -> Made:
    return folders.sales(random), declines


@JOBS.add(
    "edit",
    "In staff.xlsx, give everyone in Support who works 30 hours or more a 4% rise. Tell me who got it and what it "
    "adds to the yearly pay bill.",
    "staff.xlsx",
)
def pay_rise(random: Random) -> Made:
    office = folders.staff(random)
    due = [r for r in office.rows if r.Department == "Support" and r.Hours >= 30]
    after = changed(office.rows, lambda r: {"Salary": r.Salary * 1.04} if r in due else {})
    told = tells(*(r.Name for r in due), Near(sum(r.Salary * 0.04 for r in due)))
    return office, both(edited("staff.xlsx", {"Staff": grid(after), "Rooms": office.more}), told)


@JOBS.add(
    "edit",
    "Add a Value column to the Stock sheet of stock.xlsx, as a formula for on hand times unit cost so that it keeps "
    "itself up to date. What is the whole stock worth?",
    "stock.xlsx",
)
def formula_column(random: Random) -> Made:
    store = folders.stock(random)
    after = changed(store.rows, lambda r: {"Value": r.OnHand * r.UnitCost})
    sheets = {"Stock": [grid(store.rows)[0], *grid(after)[1:]], "Suppliers": store.more.suppliers}
    worth = tells(Near(sum(r.Value for r in after)))
    return store, both(edited("stock.xlsx", sheets), has_formulas("stock.xlsx", "Stock", len(after)), worth)


@JOBS.add(
    "edit",
    "Update the unit costs in stock.xlsx from new_prices.csv. Do not add codes that we don't stock, but tell me which "
    "they were.",
    "stock.xlsx",
)
def prices_from_another_table(random: Random) -> Made:
    store = folders.stock(random)
    after = changed(store.rows, lambda r: {"UnitCost": store.more.prices.get(r.Code, r.UnitCost)})
    sheets = {"Stock": grid(after), "Suppliers": store.more.suppliers}
    return store, both(edited("stock.xlsx", sheets), tells("K777", "K901"))


@JOBS.add(
    "edit",
    "Take the lapsed members who owe nothing out of members.csv, and keep their rows in former_members.csv.",
    "members.csv",
)
def move_rows_out(random: Random) -> Made:
    club = folders.club(random)
    gone = [r for r in club.rows if r.status == "lapsed" and not r.owes]
    kept = edited("members.csv", {"": grid([r for r in club.rows if r not in gone])})
    return club, both(kept, has_table("former_members.csv", grid(gone)[1:]))


@JOBS.add(
    "edit",
    "Give staff.xlsx a new sheet called Summary, with the headcount and average salary of each department.",
    "staff.xlsx",
)
def summary_sheet(random: Random) -> Made:
    office = folders.staff(random)
    pay = {name: [r.Salary for r in office.rows if r.Department == name] for name in DEPARTMENTS}
    summary = has_table("staff.xlsx", [(name, len(paid), Near(fmean(paid))) for name, paid in pay.items()])
    return office, both(edited("staff.xlsx", {"Staff": grid(office.rows), "Rooms": office.more}), summary)


@JOBS.add("edit", "Split sales.csv into one CSV per region, named after it, in a folder by_region. Leave out refunds.")
def split_by_region(random: Random) -> Made:
    shop = folders.sales(random)
    kept = [r for r in shop.rows if r.status != "refunded"]
    parts = {name: [(r.order, r.date, r.rep, r.amount) for r in kept if r.region == name] for name in REGIONS}
    return shop, both(*(has_table(f"by_region/*{name.lower()}*.csv", rows) for name, rows in parts.items()))


@JOBS.add(
    "list", "Put bookings.txt in alphabetical order as door.txt. Anyone who booked twice has two seats and stays twice."
)
def sort_with_repeats(random: Random) -> Made:
    names = people(random, 16)
    booked = random.sample(names + names[:4], 20)
    return Folder({"bookings.txt": "\n".join(booked) + "\n"}), has_lines("door.txt", sorted(booked))


@JOBS.add(
    "tidying",
    "Move the PDFs into a folder called Documents and the images into Pictures. Everything else stays where it is.",
    "*.pdf",
    "*.[jJp][pPn][gG]",
)
def sort_by_type(random: Random) -> Made:
    mess = folders.downloads(random)
    places = {".pdf": "Documents/", ".jpg": "Pictures/", ".png": "Pictures/"}
    return mess, has_files({places.get(Path(n).suffix.lower(), "") + n: data for n, data in mess.files.items()})


@JOBS.add(
    "tidying",
    "Delete the empty files here. Where two files have exactly the same contents, keep only the older one.",
    *("lease (1).pdf", "IMG_0042.jpg", "untitled.txt", "export.csv"),
)
def delete_copies_and_empties(random: Random) -> Made:
    mess = folders.downloads(random)
    return mess, has_files({name: data for name, data in mess.files.items() if data and name not in mess.more})


@JOBS.add(
    "tidying",
    "Rename each of these invoices to its invoice date and number, like 2025-01-31_B-1234, keeping its extension.",
    "scan_*",
)
def rename_by_contents(random: Random) -> Made:
    bills = folders.bills(random)
    return bills, has_files({f"{r.date}_{r.number}{Path(r.file).suffix}": bills.files[r.file] for r in bills.rows})


@JOBS.add(
    "reconciling",
    "Check invoices.csv against bank.csv. Save every invoice that is not paid in full to outstanding.csv, with the "
    "amount still owed, and tell me the total.",
)
def invoices_against_the_bank(random: Random) -> Made:
    books = folders.accounts(random)
    owed = {r.invoice: left for r in books.rows if (left := r.amount - books.more[r.invoice])}
    return books, both(has_table("outstanding.csv", owed.items()), tells(Near(sum(owed.values()))))


@JOBS.add(
    "reconciling", "Compare members.csv with members_2024.csv: who has joined, who has gone, and whose email changed?"
)
def two_lists_compared(random: Random) -> Made:
    club = folders.club(random)
    joined, left, moved = club.more.joined, club.more.left, club.more.moved
    return club, both(tells(*joined, *left, *moved, but_not=club.more.everyone), keeps_apart(joined, left, moved))


@JOBS.add(
    "document", "Draft an answer to enquiry.txt. Apologise, quote their order number, and offer 15% off the next one."
)
def reply_to_a_letter(random: Random) -> Made:
    (name,), order = people(random, 1), f"W-{random.randrange(20000, 90000)}"
    letter = f"Hello,\n\nMy lamp (order {order}) came with a cracked shade. What will you do about it?\n\n{name}\n"
    facts = (tuple(name.split()), order, 15)
    return Folder({"enquiry.txt": letter}), either(tells(*facts), has_document("*", *facts))


@JOBS.add(
    "document",
    "Fill in reminder_template.docx for every invoice in invoices.csv with no payment at all in bank.csv. I want one "
    "Word file for each, in a folder called reminders.",
)
def letter_for_each_row(random: Random) -> Made:
    books = folders.accounts(random)
    unpaid = {r.customer: (r.invoice, r.amount, r.due, "ten days") for r in books.rows if not books.more[r.invoice]}
    return books, has_letters("reminders/*.docx", unpaid, FIRMS)


@JOBS.add(
    "document",
    "Write report.docx on our paid orders: the overall total, a table of each region's total beside its target, and a "
    "bar chart of the regions.",
)
def report_with_a_chart(random: Random) -> Made:
    shop = folders.sales(random)
    paid = totals((r.region, r.amount) for r in shop.rows if r.status == "paid")
    figures = map(Near, (sum(paid.values()), *paid.values(), *shop.more.values()))
    return shop, has_document("report.docx", *REGIONS, *figures, picture=True)


@JOBS.add(
    "extraction",
    "Go through these invoices and put the supplier, invoice number, invoice date and total of each in bills.xlsx, "
    "earliest first. How much is it altogether?",
)
def invoices_into_a_table(random: Random) -> Made:
    bills = folders.bills(random)
    rows = [(r.vendor, r.number, r.date, r.total) for r in sorted(bills.rows, key=lambda r: r.date)]
    return bills, both(has_table("bills.xlsx", rows, ordered=True), tells(Near(sum(r.total for r in bills.rows))))


@JOBS.add(
    "extraction",
    "Of the agreements in contracts/, list those that run out before 2027 in renewals.csv, with the supplier, the end "
    "date and the days of notice as a number.",
)
def contracts_that_end(random: Random) -> Made:
    papers = folders.contracts(random)
    ending = [(r.firm, r.ends, r.notice) for r in papers.rows if r.ends < date(2027, 1, 1)]
    return papers, has_table("renewals.csv", ending)


@JOBS.add(
    "judging",
    "Label each comment in reviews.csv as delivery, quality, price or praise, and save the ids and labels as "
    "labelled.csv. How many are there of each?",
)
def label_and_count(random: Random) -> Made:
    feedback = folders.reviews(random)
    labels = [(r.id, r.topic or "praise") for r in feedback.rows]
    counts = totals((label, 1) for _, label in labels)
    return feedback, both(has_table("labelled.csv", labels), tells(*counts, *counts.values()))
