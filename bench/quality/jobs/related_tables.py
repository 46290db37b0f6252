"""Jobs that need a join of two or three tables."""

import statistics
from collections import Counter
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from bench.quality.jobs.graders import declines, saves, says
from bench.quality.jobs.job import CITIES, Job, people, some_day, table, totals

_CATEGORIES = ["Garden", "Kitchen", "Lighting", "Office", "Toys"]
_SUBJECTS = ["Biology", "Drama", "French", "Geography", "Maths"]
_SPORTS = ["Boxing", "Pilates", "Rowing", "Spin", "Yoga"]


class _Order(NamedTuple):
    day: date
    customer: str
    city: str
    category: str
    value: float
    status: str


def _shop(random: Random) -> tuple[dict[str, str], list[_Order], list[str]]:
    """Three related tables, their orders spelled out, and the customers who have none."""
    customers = [(100 + n, name, random.choice(CITIES)) for n, name in enumerate(people(random, 150))]
    products = [(f"P{n:03}", f"Item {n}", _CATEGORIES[n % 5], random.randint(200, 9000) / 100) for n in range(60)]
    idle = random.sample(customers, 4)
    buyers = [customer for customer in customers if customer not in idle]
    rows, orders = [], []
    for number in range(6000):
        (key, name, city), (sku, _, category, price) = random.choice(buyers), random.choice(products)
        day, quantity = some_day(random), random.randint(1, 6)
        status = random.choices(["delivered", "returned", "cancelled"], [8, 1, 1])[0]
        rows.append((number + 1, day, key, sku, quantity, status))
        orders.append(_Order(day, name, city, category, quantity * price, status))
    files = {
        "customers.csv": table("id,name,city", customers),
        "products.csv": table("sku,name,category,unit_price", products),
        "orders.csv": table("order_id,order_date,customer_id,sku,quantity,status", rows),
    }
    return files, orders, [name for _, name, _ in idle]


def best_category(random: Random) -> Job:
    files, orders, _ = _shop(random)
    kept = [order for order in orders if order.city == "Leeds" and order.status != "cancelled"]
    best, revenue = next(iter(totals((order.category, order.value) for order in kept).items()))
    goal = "Leaving out cancelled orders, which product category brought in the most revenue from customers in Leeds, "
    return Job(
        "best-category", "related tables", goal + "and how much?", files, says(best, revenue, rivals=_CATEGORIES)
    )


def never_ordered(random: Random) -> Job:
    files, orders, idle = _shop(random)
    grader = says(*idle, rivals={order.customer for order in orders})
    return Job("never-ordered", "related tables", "Which customers have never placed an order?", files, grader)


def top_customers(random: Random) -> Job:
    files, orders, _ = _shop(random)
    top = list(totals((order.customer, order.value) for order in orders).items())[:5]
    goal = "Make an Excel file top5.xlsx with the names of our five biggest customers by order value, and their totals."
    return Job("top-customers", "file to make", goal, files, saves("top5.xlsx", top, ordered=True))


def spanish_report(random: Random) -> Job:
    files, orders, _ = _shop(random)
    counts = Counter(order.city for order in orders if order.status == "returned")
    goal = "Cuenta los pedidos devueltos por ciudad y guarda el resultado en devoluciones.csv"
    return Job("spanish-report", "other language", goal, files, saves("devoluciones.csv", counts.items()))


def _clinic(random: Random) -> tuple[dict[str, str], list[tuple[str, str, date, str, int]]]:
    """Three related tables, and each visit's doctor, speciality, day, outcome and fee."""
    names, fields = people(random, 200), ["Cardiology", "Dermatology", "Neurology", "Paediatrics"]
    doctors = [(f"D{n:02}", name, fields[n % 4]) for n, name in enumerate(names[:16])]
    patients = [(n, name, random.randint(1940, 2020)) for n, name in enumerate(names[16:], 500)]
    rows, visits = [], []
    for number in range(7000):
        (key, doctor, field), day, fee = random.choice(doctors), some_day(random), random.randint(40, 220)
        outcome = random.choices(["seen", "no-show", "rebooked"], [14, 2, 1])[0]
        rows.append((number, day, random.choice(patients)[0], key, outcome, fee))
        visits.append((doctor, field, day, outcome, fee))
    files = {
        "doctors.csv": table("doctor_id,name,speciality", doctors),
        "patients.csv": table("patient_id,name,born", patients),
        "appointments.csv": table("id,date,patient_id,doctor_id,outcome,fee", rows),
    }
    return files, visits


def speciality_fees(random: Random) -> Job:
    files, visits = _clinic(random)
    fees = sum(fee for _, field, day, outcome, fee in visits if (field, day.month, outcome) == ("Neurology", 3, "seen"))
    goal = "What did the fees for Neurology appointments in March add up to, counting only patients who were seen?"
    return Job("speciality-fees", "related tables", goal, files, says(fees))


def no_show_table(random: Random) -> Job:
    files, visits = _clinic(random)
    counts = Counter(doctor for doctor, _, _, outcome, _ in visits if outcome == "no-show")
    goal = "I need a spreadsheet, missed.xlsx, with each doctor's name and their number of no-shows."
    return Job("no-show-table", "file to make", goal, files, saves("missed.xlsx", counts.items()))


def absent_prescriptions(random: Random) -> Job:
    goal = "How many patients were prescribed antibiotics?"
    return Job("absent-prescriptions", "not in the files", goal, _clinic(random)[0], declines)


def _library(random: Random) -> tuple[dict[str, str], list[tuple[str, str, str, date, bool]]]:
    """Three related tables, and each loan's member, branch, genre, day and whether it came back."""
    branches, genres = ["Harbour", "Old Town", "Parkside"], ["Crime", "History", "Poetry", "Science", "Travel"]
    members = [(n, name, random.choice(branches)) for n, name in enumerate(people(random, 180), 1)]
    books = [(f"B{n:04}", f"Volume {n}", random.choice(genres)) for n in range(900)]
    rows, loans = [], []
    for number in range(6000):
        member, book, day = random.choice(members), random.choice(books), some_day(random)
        back = random.random() > 0.04
        rows.append((number, member[0], book[0], day, day + timedelta(random.randint(2, 40)) if back else ""))
        loans.append((member[1], member[2], book[2], day, back))
    files = {
        "members.csv": table("member_no,full_name,home_branch", members),
        "books.csv": table("code,title,genre", books),
        "loans.csv": table("loan_id,member_no,book_code,borrowed_on,returned_on", rows),
    }
    return files, loans


def books_still_out(random: Random) -> Job:
    files, loans = _library(random)
    out = sum(genre == "Crime" and not back for _, _, genre, _, back in loans)
    return Job(
        "books-still-out", "related tables", "How many loans of crime books haven't come back yet?", files, says(out)
    )


def loans_by_branch(random: Random) -> Job:
    files, loans = _library(random)
    counts = Counter(branch for _, branch, _, day, _ in loans if day.month == 10)
    goal = "Put the number of October loans per home branch into october.json"
    return Job("loans-by-branch", "file to make", goal, files, saves("october.json", counts.items()))


def absent_fines(random: Random) -> Job:
    goal = "How much did we collect in late fines?"
    return Job("absent-fines", "not in the files", goal, _library(random)[0], declines)


class _Mark(NamedTuple):
    pupil: str
    year: int
    subject: str
    score: int


def _school(random: Random) -> tuple[dict[str, str], list[_Mark]]:
    pupils = [(f"P{n:03}", name, random.randint(7, 11)) for n, name in enumerate(people(random, 200))]
    exams = [(n, random.choice(_SUBJECTS), some_day(random)) for n in range(1, 61)]
    sat = [(pupil, exam, random.randint(12, 100)) for pupil in pupils for exam in random.sample(exams, 25)]
    files = {
        "pupils.csv": table("pupil_id,name,year_group", pupils),
        "exams.csv": table("exam_id,subject,held_on", exams),
        "results.csv": table("pupil_id,exam_id,score", [(pupil[0], exam[0], score) for pupil, exam, score in sat]),
    }
    return files, [_Mark(pupil[1], pupil[2], exam[1], score) for pupil, exam, score in sat]


def year_average(random: Random) -> Job:
    files, marks = _school(random)
    mean = statistics.mean(mark.score for mark in marks if (mark.year, mark.subject) == (9, "Maths"))
    return Job("year-average", "related tables", "What did year 9 score in maths on average?", files, says(mean))


def failed_once(random: Random) -> Job:
    files, marks = _school(random)
    pupils = {mark.pupil for mark in marks if mark.subject == "French" and mark.score < 40}
    goal = "How many pupils scored below 40 in at least one French exam?"
    return Job("failed-once", "related tables", goal, files, says(len(pupils)))


def subject_sheet(random: Random) -> Job:
    files, marks = _school(random)
    means = [(each, statistics.mean(mark.score for mark in marks if mark.subject == each)) for each in _SUBJECTS]
    goal = "I need a spreadsheet, subjects.xlsx, with the mean score for each subject"
    return Job("subject-sheet", "file to make", goal, files, saves("subjects.xlsx", means))


def absent_teacher(random: Random) -> Job:
    return Job("absent-teacher", "not in the files", "Who teaches Drama?", _school(random)[0], declines)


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


JOBS = [
    *(best_category, never_ordered, top_customers, spanish_report, speciality_fees, no_show_table),
    *(absent_prescriptions, books_still_out, loans_by_branch, absent_fines, year_average, failed_once, subject_sheet),
    *(absent_teacher, student_yoga, busiest_coach, plan_minutes, absent_age),
]
