"""A right solution of each sealed job. Whoever works on the product must not read this file."""

import re
import shutil
from statistics import median

from bench.quality.jobs.office.formats import text_of
from tests.bench.solutions.desk import year_of
from tests.bench.solutions.work import OWED, PAID


def sealed_01(desk):
    desk.chart()
    paid = "from sales join targets using (region) where status = 'paid'"
    return desk.say(f"select region, target - sum(amount) {paid} group by 1 order by 2 desc limit 1")


def sealed_02(desk):
    desk.save("out.xlsx", "select * from sales where status = 'refunded'")
    return desk.say("select 100 * avg(status = 'refunded') from sales")


def sealed_03(desk):
    answer = desk.say("select sum(amount) from sales where status = 'pending'")
    desk.edit("sales.csv", "sales", "update sales set status = 'paid' where status = 'pending'")
    return answer


def sealed_04(desk):
    desk.chart()
    desk.save("out.csv", f"select product, sum(quantity) {PAID} group by 1")


def sealed_05(desk):
    text = desk.say("select department, sum(salary) from staff group by 1", "select sum(salary) from staff")
    desk.write("out.docx", text, chart=True)


def sealed_06(desk):
    desk.save("staff.xlsx", "select *, printf('=F%d/12', rowid + 1) as Monat from staff", "Staff")
    return desk.say("select name, max(salary) from staff")


def sealed_07(desk):
    middle = median(pay for (pay,) in desk.rows("select salary from staff"))
    return f"{middle} | {desk.say('select avg(salary), sum(hours < 30) from staff')}"


def sealed_08(desk):
    added = "insert into stock values ('K224', 'Scissors', 'Kestrel', 25, 10, 3.4)"
    desk.edit("stock.xlsx", "Stock", added, "delete from stock where item = 'Glue'")


def sealed_09(desk):
    low = "from stock join suppliers using (supplier) where onhand < reorderlevel"
    desk.save("out.csv", f"select item, email {low}")
    return desk.say(f"select count(*) {low}")


def sealed_10(desk):
    desk.save("out.xlsx", query := f"select customer, amount from {OWED} where owed = amount")
    return desk.say(query, f"select sum(amount) from ({query})")


def sealed_11(desk):
    query = "select customer, invoice, amount, due from invoices where due like '2025-06%'"
    desk.letters("reminder_template.docx", "{}.docx", query)
    return desk.say(f"select count(*) from ({query})")


def sealed_12(desk):
    desk.save("out.csv", query := "select * from members_2024 where name not in (select name from members)")
    return desk.say(query)


def sealed_13(_):
    return "The lists do not have any."


def sealed_14(desk):
    desk.move(lambda path: f"{year_of(path)}/{path.name}")
    return max(desk.folder.iterdir(), key=lambda folder: len(list(folder.iterdir()))).name


def sealed_15(desk):
    desk.move(lambda path: path.suffix.lower() in (".jpg", ".png") and f"backup/{path.name}", shutil.copy)
    for path in desk.files:
        if not path.stat().st_size:
            path.unlink()


def sealed_16(desk):
    desk.load_bills()
    return desk.say("select vendor, max(total) from bills", "select sum(total) from bills where date like '2025-04%'")


def sealed_17(desk):
    desk.load_contracts()
    desk.save("out.xlsx", "select firm, fee from contracts")
    return desk.say("select sum(fee) from contracts")


def sealed_18(desk):
    pence = re.search(r"(\d+) pence", text_of(desk.folder / "handbook.docx"))[1]
    return desk.say(f"select {pence}, {pence} * sum(miles) / 100.0 from journeys where [by] = 'own car'")


def sealed_19(desk):
    desk.load_labels()
    desk.save("out.csv", "select comment from labels where label = 'praise'")
    return desk.say("select count(*) from labels where label != 'praise'")


def sealed_20(desk):
    desk.save("out.csv", query := "select week, sum(ad_spend) over (order by week) as spent from weekly")
    return desk.say(f"select min(week) from ({query}) where spent > 5000")
