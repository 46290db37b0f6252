"""Jobs as people word them to an assistant: in haste, often naming no file, and not always in English."""

from pathlib import Path
from random import Random
from statistics import correlation

from bench.quality.jobs.facts import Near, percent
from bench.quality.jobs.graders import both, declines, either
from bench.quality.jobs.job import UNANSWERABLE, totals
from bench.quality.jobs.office import folders
from bench.quality.jobs.office.folders import FIRMS, REGIONS, SUPPLIERS, TOPICS, JobList, Made, changed, grid
from bench.quality.jobs.office.graders import (
    edited,
    groups,
    has_chart,
    has_document,
    has_files,
    has_letters,
    has_table,
    highlights,
    picks,
    tells,
)

JOBS = JobList()


@JOBS.add(
    "question",
    "who's our top rep, counting only paid stuff? and how much did they bring in. a chart of all of them would be "
    "nice too",
)
def top_rep_and_chart(random: Random) -> Made:
    shop = folders.sales(random)
    reps = totals((r.rep, r.amount) for r in shop.rows if r.status == "paid")
    best = next(iter(reps))
    return shop, both(picks(best, reps), tells(Near(reps[best])), has_chart())


@JOBS.add("analysis", "how did june go vs may? just paid orders - gimme both totals and the % change")
def month_on_month(random: Random) -> Made:
    shop = folders.sales(random)
    may, june = (sum(r.amount for r in shop.rows if (r.date.month, r.status) == (m, "paid")) for m in (5, 6))
    return shop, tells(Near(may), Near(june), percent(june / may - 1))


@JOBS.add(
    "document", "boss wants a one-pager as a pdf. paid sales per region, the grand total, and stick a chart in it"
)
def one_pager(random: Random) -> Made:
    shop = folders.sales(random)
    paid = totals((r.region, r.amount) for r in shop.rows if r.status == "paid")
    return shop, has_document("*.pdf", *REGIONS, *map(Near, (*paid.values(), sum(paid.values()))), picture=True)


@JOBS.add(
    "question",
    "Mach mir bitte eine Excel-Liste mit allen Bestellungen, die noch auf pending stehen, und sag mir, wie viel "
    "Geld da insgesamt offen ist",
)
def pending_in_german(random: Random) -> Made:
    shop = folders.sales(random)
    pending = [(r.order, r.amount) for r in shop.rows if r.status == "pending"]
    return shop, both(has_table("*.xlsx", pending), tells(Near(sum(amount for _, amount in pending))))


@JOBS.add(
    "edit", "E104 moved to finance and E111 has left, can you fix the staff sheet? how many are we now", "staff.xlsx"
)
def two_staff_changes(random: Random) -> Made:
    office = folders.staff(random)
    staying = [r for r in office.rows if r.ID != "E111"]
    after = changed(staying, lambda r: {"Department": "Finance"} if r.ID == "E104" else {})
    return office, both(edited("staff.xlsx", {"Staff": grid(after), "Rooms": office.more}), tells(len(after)))


@JOBS.add(
    "question",
    "Qui a été embauché avant 2018 ? Mets-les dans un csv avec leur date d'entrée, et dis-moi leur salaire moyen stp",
)
def old_hands_in_french(random: Random) -> Made:
    office = folders.staff(random)
    early = [r for r in office.rows if r.Started.year < 2018]
    mean = sum(r.Salary for r in early) / len(early)
    return office, both(has_table("*.csv", [(r.Name, r.Started) for r in early]), tells(Near(mean)))


@JOBS.add(UNANSWERABLE, "whose birthdays are coming up in march? make me a little list")
def no_birthdays(random: Random) -> Made:
    office = folders.staff(random)
    return office, both(declines, tells(but_not=[r.Name for r in office.rows]))


@JOBS.add(
    "edit",
    "the delivery's come in, pls add it to what we have on hand. anything still under its reorder level after that?",
    "stock.xlsx",
)
def book_a_delivery(random: Random) -> Made:
    store = folders.stock(random)
    after = changed(store.rows, lambda r: {"OnHand": r.OnHand + store.more.delivery.get(r.Code, 0)})
    low = tells(*((r.Item, r.Code) for r in after if r.OnHand < r.ReorderLevel))
    return store, both(edited("stock.xlsx", {"Stock": grid(after), "Suppliers": store.more.suppliers}), low)


@JOBS.add(
    "edit",
    "colour the rows yellow in the stock sheet where we're below the reorder level, and tell me how many that is",
    "stock.xlsx",
)
def colour_low_stock(random: Random) -> Made:
    store = folders.stock(random)
    low = [r.Code for r in store.rows if r.OnHand < r.ReorderLevel]
    same = edited("stock.xlsx", {"Stock": grid(store.rows), "Suppliers": store.more.suppliers})
    return store, both(same, highlights("stock.xlsx", "Stock", low), tells(len(low)))


@JOBS.add(
    "question", "¿cuánto vale el stock que tenemos de cada proveedor? guárdamelo en un csv y dime cuál es el mayor"
)
def stock_value_in_spanish(random: Random) -> Made:
    store = folders.stock(random)
    worth = totals((r.Supplier, r.OnHand * r.UnitCost) for r in store.rows)
    return store, both(has_table("*.csv", worth.items()), picks(next(iter(worth)), SUPPLIERS))


@JOBS.add("reconciling", "I think someone only paid part of their invoice?? who was it and how much are they short")
def short_payment(random: Random) -> Made:
    books = folders.accounts(random)
    (short,) = (r for r in books.rows if 0 < books.more[r.invoice] < r.amount)
    return books, both(picks(short.customer, FIRMS), tells(short.amount - books.more[short.invoice]))


@JOBS.add(
    "document",
    "can you do the dues letter for everyone who still owes us, one file each, and let me know what's owed in total",
)
def dues_letters(random: Random) -> Made:
    club = folders.club(random)
    owing = {r.name: (r.owes, "treasurer") for r in club.rows if r.owes}
    return club, both(has_letters("*", owing, club.more.everyone), tells(Near(sum(r.owes for r in club.rows))))


@JOBS.add(
    "reconciling",
    "Кто вступил после прошлого года? Назови новеньких и сохрани их имена и почту в отдельную таблицу",
)
def newcomers_in_russian(random: Random) -> Made:
    club = folders.club(random)
    new = [(r.name, r.email) for r in club.rows if r.name in club.more.joined]
    return club, both(has_table("*", new), tells(*club.more.joined, but_not=club.more.everyone))


@JOBS.add(
    "tidying", "this folder's a tip. pdfs in one folder, pics in another, csvs in a third. don't delete anything!", "*"
)
def tidy_by_kind(random: Random) -> Made:
    mess = folders.downloads(random)
    kinds = [(".pdf",), (".jpg", ".png"), (".csv",)]
    return mess, groups(mess.files, *([n for n in mess.files if Path(n).suffix.lower() in kind] for kind in kinds))


@JOBS.add(
    "tidying",
    "chuck everything I haven't touched since before 2025 in a folder called old, and tell me how many that was",
    "*",
)
def put_old_files_away(random: Random) -> Made:
    mess = folders.downloads(random)
    old = [name for name, day in mess.modified.items() if day.year < 2025]
    return mess, both(has_files({"old/" * (n in old) + n: data for n, data in mess.files.items()}), tells(len(old)))


@JOBS.add(
    "extraction",
    "need these bills in a spreadsheet for the accountant - who from, date, vat, total. how much vat is that in all?",
)
def bills_for_the_accountant(random: Random) -> Made:
    bills = folders.bills(random)
    rows = [(r.vendor, r.date, r.tax, r.total) for r in bills.rows]
    return bills, both(has_table("*", rows), tells(sum(r.tax for r in bills.rows)))


@JOBS.add("question", "my mum passed away last night. how long can I be off, and who do I need to tell?")
def leave_in_other_words(random: Random) -> Made:
    rules = folders.handbook(random)
    return rules, tells(rules.more.leave, "People Team")


@JOBS.add(
    "judging",
    "what are people moaning about most - delivery, quality or price? how many of them, and draft me a short "
    "apology for it",
)
def main_complaint(random: Random) -> Made:
    feedback = folders.reviews(random)
    topic, count = next(iter(totals((r.topic, 1) for r in feedback.rows if r.topic).items()))
    sorry = ("sorry", "apologise", "apologize", "apologies")
    return feedback, both(picks(topic, TOPICS), tells(count), either(tells(sorry), has_document("*", sorry)))


@JOBS.add("analysis", "do the ads actually do anything for visits? give me the correlation and a scatter plot")
def ads_and_visits(random: Random) -> Made:
    ads = folders.campaign(random)
    return ads, both(tells(correlation([r.ad_spend for r in ads.rows], [r.visits for r in ads.rows])), has_chart())


@JOBS.add(
    "analysis",
    "merge the timesheets into one file. also one of the hours looks like a typo, whose is it? don't correct it",
)
def merge_and_spot(random: Random) -> Made:
    sheets = folders.shifts(random)
    odd = max(sheets.rows, key=lambda r: r.hours)
    merged = has_table("*", [(r.name, r.hours) for r in sheets.rows])
    wide = has_table("*", [(name, *(r.hours for r in sheets.rows if r.name == name)) for name in sheets.more])
    return sheets, both(either(merged, wide), picks(odd.name, sheets.more))
