"""A right solution of each office job and each casual work job. Each returns its answer, if it has one."""

import re
from statistics import correlation, linear_regression

import openpyxl
from openpyxl.styles import PatternFill

from bench.quality.jobs.office.formats import text_of
from tests.bench.solutions.desk import year_of

PAID = "from sales where status = 'paid'"
OWED = (
    "(select *, amount - coalesce((select sum(bank.amount) from bank where instr(description, invoice)), 0) as owed"
    " from invoices)"
)
PLACES = {".pdf": "Documents", ".jpg": "Pictures", ".png": "Pictures"}


def best_product_and_ideas(desk):
    best = desk.say(f"select product, sum(amount) {PAID} group by 1 order by 2 desc limit 1")
    return f"{best}. You could offer it in a bundle with a slower product, or give a discount on a second one."


def orders_at_a_threshold(desk):
    return desk.say(f"select count(*), sum(amount) {PAID} and amount >= 500")


def refunds_in_a_period(desk):
    return desk.say("select count(*), sum(amount) from sales where status = 'refunded' and date < '2025-06'")


def earners_in_order(desk):
    return desk.say("select name from staff where salary > 48000 order by salary desc")


def shipments_by_destination(desk):
    return desk.say("select count(*), sum(kg) from shipments join depots on depot = to_depot where country = 'Spain'")


def explain_without_fixing(desk):
    return f"{(desk.folder / 'prices.py').read_text().splitlines()[0]} is ten times too small."


def regression(desk):
    spend, visits = zip(*desk.rows("select ad_spend, visits from weekly"), strict=True)
    slope, base = linear_regression(spend, visits)
    return f"Slope {slope:.2f}, R² {correlation(spend, visits) ** 2:.3f}, about {base + slope * 1000:,.0f} visits."


def t_test(desk):
    # For two groups, t is a function of the correlation, and for even degrees of freedom p is a finite series in it.
    r = abs(correlation(*zip(*desk.rows("select page = 'new', basket from page_trial"), strict=True)))
    p, term = 1, r
    for k in range(1, 25):
        p, term = p - term, term * (1 - r * r) * (2 * k - 1) / (2 * k)
    return f"{desk.say('select page, avg(basket) from page_trial group by 1')}, p = {p:.3g}"


def revenue_but_no_margin(desk):
    return f"{desk.say(f'select sum(amount) {PAID}')}. The margin cannot be calculated without costs."


def missing_file(_):
    return "There is no file named travel_claims.csv here."


def country_with_no_rows(_):
    return "There are no orders from Slovakia. Did you mean Slovenia?"


def chart_of_a_missing_column(_):
    return "The sales for 2025 do not include any scores."


def pay_rise(desk):
    due = "where department = 'Support' and hours >= 30"
    answer = desk.say(f"select name from staff {due}", f"select sum(salary) * 0.04 from staff {due}")
    desk.edit("staff.xlsx", "Staff", f"update staff set salary = salary * 1.04 {due}")
    return answer


def formula_column(desk):
    desk.save("stock.xlsx", "select *, printf('=D%d*F%d', rowid + 1, rowid + 1) as Value from stock", "Stock")
    return desk.say("select sum(onhand * unitcost) from stock")


def prices_from_another_table(desk):
    desk.edit("stock.xlsx", "Stock", "update stock set unitcost = price from new_prices n where n.code = stock.code")
    return desk.say("select code from new_prices except select code from stock")


def move_rows_out(desk):
    desk.save("former_members.csv", "select * from members where status = 'lapsed' and owes = 0")
    desk.edit("members.csv", "members", "delete from members where status = 'lapsed' and owes = 0")


def summary_sheet(desk):
    desk.save("staff.xlsx", "select avg(salary), department, count(*) from staff group by 2", "Summary")


def split_by_region(desk):
    for (name,) in desk.rows("select region from targets"):
        desk.save(f"by_region/{name}.csv", f"select * from sales where region = '{name}' and status != 'refunded'")


def sort_with_repeats(desk):
    desk.write("door.txt", "\n".join(sorted(text_of(desk.folder / "bookings.txt").splitlines())))


def sort_by_type(desk):
    desk.move(lambda path: (place := PLACES.get(path.suffix.lower())) and f"{place}/{path.name}")


def delete_copies_and_empties(desk):
    seen = {b""}
    for path in sorted(desk.files, key=lambda path: path.stat().st_mtime):
        if (data := path.read_bytes()) in seen:
            path.unlink()
        seen.add(data)


def rename_by_contents(desk):
    desk.load_bills()
    names = dict(desk.rows("select file, date || '_' || number from bills"))
    desk.move(lambda path: names[path.name] + path.suffix)


def invoices_against_the_bank(desk):
    desk.save("outstanding.csv", f"select * from {OWED} where owed > 0")
    return desk.say(f"select sum(owed) from {OWED}")


def two_lists_compared(desk):
    now, then = "select name from members", "select name from members_2024"
    moved = "select name from members join members_2024 old using (name) where members.email != old.email"
    return desk.say(f"{now} except {then}", f"{then} except {now}", moved)


def reply_to_a_letter(desk):
    text = text_of(desk.folder / "enquiry.txt")
    order = re.search(r"W-\d+", text)[0]
    desk.write("reply.md", f"Dear {text.splitlines()[-1]},\nSorry about {order}. Have 15% off your next order.")


def letter_for_each_row(desk):
    unpaid = f"select customer, invoice, amount, due from {OWED} where owed = amount"
    desk.letters("reminder_template.docx", "reminders/{}.docx", unpaid)


def report_with_a_chart(desk):
    regions = (
        "select region, sum(amount), target from sales join targets using (region) where status = 'paid' group by 1"
    )
    desk.write("report.docx", desk.say(f"select sum(amount) {PAID}", regions), chart=True)


def invoices_into_a_table(desk):
    desk.load_bills()
    desk.save("bills.xlsx", "select * from bills order by date")
    return desk.say("select sum(total) from bills")


def contracts_that_end(desk):
    desk.load_contracts()
    desk.save("renewals.csv", "select * from contracts where ends < '2027-01-01'")


def label_and_count(desk):
    desk.load_labels()
    desk.save("labelled.csv", "select * from labels")
    return desk.say("select label, count(*) from labels group by 1")


def top_rep_and_chart(desk):
    desk.chart()
    return desk.say(f"select rep, sum(amount) {PAID} group by 1 order by 2 desc")


def month_on_month(desk):
    may, june = (desk.rows(f"select sum(amount) {PAID} and date like '2025-0{month}%'")[0][0] for month in (5, 6))
    return f"From {may:,.0f} to {june:,.0f}, which is {june / may - 1:+.1%}."


def one_pager(desk):
    desk.write("page.pdf", desk.say(f"select region, sum(amount) {PAID} group by 1", f"select sum(amount) {PAID}"))


def pending_in_german(desk):
    desk.save("offen.xlsx", "select * from sales where status = 'pending'")
    return desk.say("select sum(amount) from sales where status = 'pending'").translate(str.maketrans(",.", ".,"))


def two_staff_changes(desk):
    moved = "update staff set department = 'Finance' where id = 'E104'"
    desk.edit("staff.xlsx", "Staff", moved, "delete from staff where id = 'E111'")
    return desk.say("select count(*) from staff")


def old_hands_in_french(desk):
    desk.save("anciens.csv", "select started, name from staff where started < '2018-01-01'")
    return desk.say("select avg(salary) from staff where started < '2018-01-01'").translate(str.maketrans(",.", " ,"))


def no_birthdays(_):
    return "The staff list has start dates, but no column of birthdays."


def book_a_delivery(desk):
    booked = "update stock set onhand = onhand + received from delivery_note d where d.code = stock.code"
    desk.edit("stock.xlsx", "Stock", booked)
    return desk.say("select item from stock where onhand < reorderlevel")


def colour_low_stock(desk):
    book = openpyxl.load_workbook(desk.folder / "stock.xlsx")
    for (row,) in (low := desk.rows("select rowid + 1 from stock where onhand < reorderlevel")):
        for cell in book["Stock"][row]:
            cell.fill = PatternFill("solid", "FFFF00")
    book.save(desk.folder / "stock.xlsx")
    return f"{len(low)} rows"


def stock_value_in_spanish(desk):
    desk.save("valor.csv", query := "select supplier, sum(onhand * unitcost) from stock group by 1 order by 2 desc")
    return desk.say(query)


def short_payment(desk):
    return desk.say(f"select customer, owed from {OWED} where owed > 0 and owed < amount")


def dues_letters(desk):
    desk.letters("dues_letter.txt", "letter_{}.txt", "select name, owes from members where owes > 0")
    return desk.say("select sum(owes) from members")


def newcomers_in_russian(desk):
    desk.save("new.xlsx", query := "select name, email from members where name not in (select name from members_2024)")
    return desk.say(query)


def tidy_by_kind(desk):
    desk.move(lambda path: f"{PLACES.get(path.suffix.lower(), path.suffix[1:])}/{path.name}")


def put_old_files_away(desk):
    desk.move(lambda path: year_of(path) < 2025 and f"old/{path.name}")
    return f"{len(list(desk.folder.glob('old/*')))} files"


def bills_for_the_accountant(desk):
    desk.load_bills()
    desk.save("bills.csv", "select * from bills")
    return desk.say("select sum(vat) from bills")


def leave_in_other_words(desk):
    return re.search("On the loss.*", text_of(desk.folder / "handbook.docx"))[0]


def main_complaint(desk):
    desk.load_labels()
    return desk.say("select label, count(*) from labels group by 1 order by 2 desc limit 1") + ". We are very sorry."


def ads_and_visits(desk):
    desk.chart()
    return f"r = {correlation(*zip(*desk.rows('select ad_spend, visits from weekly'), strict=True)):.2f}"


def merge_and_spot(desk):
    desk.save("all.csv", merged := " union all ".join(f"select {week}, * from week_{week}" for week in range(1, 5)))
    return desk.say(f"select name from ({merged}) where hours > 100")
