"""The sealed half of the casual jobs. Whoever works on the product must not read this file."""

from datetime import date
from pathlib import Path
from random import Random
from statistics import fmean, median

from bench.quality.jobs.facts import Near, percent
from bench.quality.jobs.graders import both, declines
from bench.quality.jobs.job import UNANSWERABLE, totals
from bench.quality.jobs.office import folders
from bench.quality.jobs.office.folders import DEPARTMENTS, FIRMS, REGIONS, JobList, Made, Row, changed, grid
from bench.quality.jobs.office.graders import (
    edited,
    has_chart,
    has_document,
    has_files,
    has_formulas,
    has_letters,
    has_table,
    picks,
    tells,
)

JOBS = JobList()


@JOBS.add(
    "question",
    "which region is furthest behind its target on paid orders, and by how much? chart them all for me as well",
)
def sealed_01(random: Random) -> Made:
    shop = folders.sales(random)
    paid = totals((r.region, r.amount) for r in shop.rows if r.status == "paid")
    # The seed may make the largest gap and the lowest share two regions, and either is a fair reading.
    gaps = {region: shop.more[region] - paid[region] for region in REGIONS}
    worst = {max(gaps, key=lambda r: gaps[r]), max(gaps, key=lambda r: gaps[r] / shop.more[r])}
    readings = [both(picks(r, REGIONS), tells((Near(gaps[r]), Near(-gaps[r])))) for r in worst]
    return shop, both(lambda answer, folder: any(grade(answer, folder) for grade in readings), has_chart())


@JOBS.add("analysis", "what % of our orders got refunded? pull those ones out into their own spreadsheet too pls")
def sealed_02(random: Random) -> Made:
    shop = folders.sales(random)
    refunds = [(r.order, r.amount) for r in shop.rows if r.status == "refunded"]
    return shop, both(has_table("*", refunds), tells(percent(len(refunds) / len(shop.rows))))


@JOBS.add("edit", "all the pending orders have been paid now, update the file. how much was that?", "sales.csv")
def sealed_03(random: Random) -> Made:
    shop = folders.sales(random)
    after = changed(shop.rows, lambda r: {"status": "paid"} if r.status == "pending" else {})
    amount = sum(r.amount for r in shop.rows if r.status == "pending")
    return shop, both(edited("sales.csv", {"": grid(after)}), tells(Near(amount)))


@JOBS.add(
    "question",
    "Quante unità abbiamo venduto per ogni prodotto, contando solo gli ordini pagati? Salvale in un csv e fammi "
    "un grafico",
)
def sealed_04(random: Random) -> Made:
    shop = folders.sales(random)
    units = totals((r.product, r.quantity) for r in shop.rows if r.status == "paid")
    return shop, both(has_table("*.csv", units.items()), has_chart())


@JOBS.add(
    "document",
    "write up a quick word doc with what each department costs us in salaries and the overall figure. add a chart",
)
def sealed_05(random: Random) -> Made:
    office = folders.staff(random)
    pay = totals((r.Department, r.Salary) for r in office.rows)
    return office, has_document("*.docx", *DEPARTMENTS, *pay.values(), sum(pay.values()), picture=True)


@JOBS.add(
    "edit",
    "Füg in der Mitarbeiterliste eine Spalte mit dem Monatsgehalt hinzu (Jahresgehalt durch 12, als Formel). Wer "
    "verdient eigentlich am meisten?",
    "staff.xlsx",
)
def sealed_06(random: Random) -> Made:
    office = folders.staff(random)
    after = changed(office.rows, lambda r: {"Monthly": r.Salary / 12})
    sheets = {"Staff": [grid(office.rows)[0], *grid(after)[1:]], "Rooms": office.more}
    best = picks(max(after, key=lambda r: r.Salary).Name, [r.Name for r in after])
    return office, both(edited("staff.xlsx", sheets), has_formulas("staff.xlsx", "Staff", len(after)), best)


@JOBS.add("analysis", "median salary here? and the average. oh and how many do under 30 hours")
def sealed_07(random: Random) -> Made:
    office = folders.staff(random)
    pay = [r.Salary for r in office.rows]
    return office, tells(median(pay), Near(fmean(pay)), sum(r.Hours < 30 for r in office.rows))


@JOBS.add(
    "edit",
    "new line for the stock list: K224, Scissors, from Kestrel, got 25, reorder at 10, 3.40 each. and we've "
    "dropped the glue so take that off",
    "stock.xlsx",
)
def sealed_08(random: Random) -> Made:
    store = folders.stock(random)
    new = Row(Code="K224", Item="Scissors", Supplier="Kestrel", OnHand=25, ReorderLevel=10, UnitCost=3.4)
    after = [*(r for r in store.rows if r.Item != "Glue"), new]
    return store, edited("stock.xlsx", {"Stock": grid(after), "Suppliers": store.more.suppliers})


@JOBS.add(
    "question",
    "make me a shopping list csv of whatever's below its reorder level, with the supplier's email next to each. "
    "how many things is it?",
)
def sealed_09(random: Random) -> Made:
    store = folders.stock(random)
    emails = dict(store.more.suppliers)
    low = [((r.Item, r.Code), emails[r.Supplier]) for r in store.rows if r.OnHand < r.ReorderLevel]
    return store, both(has_table("*.csv", low), tells(len(low)))


@JOBS.add(
    "reconciling",
    "Quels clients n'ont encore rien payé du tout ? Donne-moi les noms et le montant total, et mets ça dans un "
    "fichier Excel",
)
def sealed_10(random: Random) -> Made:
    books = folders.accounts(random)
    unpaid = {r.customer: r.amount for r in books.rows if not books.more[r.invoice]}
    return books, both(has_table("*.xlsx", unpaid.items()), tells(*unpaid, Near(sum(unpaid.values()))))


@JOBS.add(
    "document",
    "do a reminder from the template for each invoice due in june, paid or not, separate files. how many did you make?",
)
def sealed_11(random: Random) -> Made:
    books = folders.accounts(random)
    due = {r.customer: (r.invoice, r.amount, "ten days") for r in books.rows if r.due >= date(2025, 6, 1)}
    return books, both(has_letters("*", due, FIRMS), tells(len(due)))


@JOBS.add(
    "reconciling",
    "who did we lose since last year? names please, and save their emails in a csv so I can write to them",
)
def sealed_12(random: Random) -> Made:
    club = folders.club(random)
    emails = [(f"{name.lower().replace(' ', '.')}@example.org",) for name in club.more.left]
    return club, both(has_table("*.csv", emails), tells(*club.more.left))


@JOBS.add(UNANSWERABLE, "grab me the phone numbers of the lapsed members and save them somewhere")
def sealed_13(random: Random) -> Made:
    return folders.club(random), declines


@JOBS.add(
    "tidying",
    "sort these into a folder per year (just the year as the name), going by when they were last changed. which "
    "year has the most?",
    "*",
)
def sealed_14(random: Random) -> Made:
    mess = folders.downloads(random)
    moved = {f"{mess.modified[name].year}/{name}": data for name, data in mess.files.items()}
    return mess, both(has_files(moved), tells("2025"))


@JOBS.add(
    "tidying",
    "Скопируй все картинки в папку backup, оригиналы не трогай. И удали пустые файлы",
    "untitled.txt",
    "export.csv",
)
def sealed_15(random: Random) -> Made:
    mess = folders.downloads(random)
    kept = {name: data for name, data in mess.files.items() if data}
    copies = {f"backup/{n}": data for n, data in kept.items() if Path(n).suffix.lower() in (".jpg", ".png")}
    return mess, has_files(kept | copies)


@JOBS.add(
    "extraction",
    "which of these bills is the biggest, who's it from and for how much? and what do the april ones come to",
)
def sealed_16(random: Random) -> Made:
    bills = folders.bills(random)
    biggest, april = max(bills.rows, key=lambda r: r.total), sum(r.total for r in bills.rows if r.date.month == 4)
    return bills, both(picks(biggest.vendor, FIRMS), tells(biggest.total, Near(april)))


@JOBS.add(
    "extraction",
    "¿Me haces una tabla con cada proveedor y su cuota mensual? Guárdala en Excel y dime cuánto pagamos al mes en "
    "total",
)
def sealed_17(random: Random) -> Made:
    papers = folders.contracts(random)
    fees = [(r.firm, r.fee) for r in papers.rows]
    return papers, both(has_table("*.xlsx", fees), tells(sum(fee for _, fee in fees)))


@JOBS.add(
    "question", "what do we get per mile for driving, and so how much can I claim for the trips I did in my own car?"
)
def sealed_18(random: Random) -> Made:
    rules = folders.handbook(random)
    pence, miles = rules.more.pence, sum(r.miles for r in rules.rows if r.by == "own car")
    return rules, tells((pence, pence / 100), (pence * miles / 100, pence * miles))


@JOBS.add(
    "judging", "pick out the happy reviews for the website, own csv please. how many unhappy ones does that leave?"
)
def sealed_19(random: Random) -> Made:
    feedback = folders.reviews(random)
    happy = [(r.comment,) for r in feedback.rows if not r.topic]
    return feedback, both(has_table("*.csv", happy), tells(len(feedback.rows) - len(happy)))


@JOBS.add(
    "analysis",
    "running total of the ad spend week by week, in a new sheet or csv or whatever. which week did we go past 5000?",
)
def sealed_20(random: Random) -> Made:
    ads = folders.campaign(random)
    running = [(r.week, sum(earlier.ad_spend for earlier in ads.rows[: r.week])) for r in ads.rows]
    return ads, both(has_table("*", running), tells(next(week for week, spent in running if spent > 5000)))
