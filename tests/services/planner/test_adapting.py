import pytest

from planloop_contracts.plan import parse_plan
from planloop_planner.adapting import adapt, changed_values
from tests.support.running import step


def adapted(old, new, *steps, paths=("sales.csv",)):
    changes = changed_values(old, new)
    plan = changes and adapt(parse_plan({"steps": list(steps)}), old, new, changes, list(paths))
    return plan and [each.args for each in plan.steps]


def query(question, path="sales.csv"):
    return step("q", "query_table", path=path, question=question)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Total for North in sales.csv", "Total for South in sales.csv"),
        ("Top 3 items over 1,000 in sales.csv", "Top 5 items over 250 in sales.csv"),
        ("Compare Oslo with Rome", "Compare Rome with Oslo"),
        ('Count rows that say "late"', 'Count rows that say "lost {{x}}"'),
        ("Wie viel verkaufte Müller im März?", "Wie viel verkaufte Øst im Mai?"),
        ("统计2023年的销售额", "统计2024年的销售额"),
    ],
)
def test_a_plan_that_quotes_its_goal_takes_the_new_one(old, new):
    assert adapted(old, new, query(old)) == [query(new.replace("{{", "\\{{"))["args"]]


def test_values_and_files_are_replaced_in_the_plans_own_words():
    goal = "Put the total for {} of {} in {}"
    old, new = goal.format("Oslo", "sales.csv", "a.txt"), goal.format("Rome", "costs.csv", "b.txt")
    save = step("a", "write_file", path="a.txt", text="{{q}}")
    assert adapted(old, new, query("The total for Oslo"), save, paths=["sales.csv", "a.txt"]) == [
        {"path": "costs.csv", "question": "The total for Rome"},
        {"path": "b.txt", "text": "{{q}}"},
    ]


def test_code_takes_another_file():
    code = "print(len(open('{}').read()))"
    assert adapted("Size of x1.log", "Size of x2.log", step("a", "python", code=code.format("x1.log"))) == [
        {"code": code.format("x2.log")}
    ]


@pytest.mark.parametrize(
    ("old", "new", "plan"),
    [
        ("The highest total", "The lowest total", query("The highest total")),
        ("Rows with errors", "Rows without errors", query("Rows with errors")),
        ("Sum the rows", "Count the rows", query("Sum the rows")),
        ("Rows where x > 5", "Rows where x < 5", query("Rows where x > 5")),
        ("Add 2 and 2", "Add 2 and 3", step("a", "compute", question="2 + 2")),
        ("Work out 18% of 950", "Work out 20% of 950", step("a", "compute", question="0.18 * 950")),
        ("Square 12 now", "Square 13 now", step("a", "compute", question="12 * 12 ")),
        ("Sales in March and before", "Sales in May and before", query("Sales in March and February")),
        ("The top 3 items", "The top 5 items", query("The top three items")),
        ("The top 3 items", "The top 5 items", query("The top items")),
        ("Total in 2023", "Total in 2024", query("Total in 2023", "sales_2023.csv")),
        ("First 3 lines", "First 4 lines", step("a", "python", code="print(rows[:3], cell[3])")),
        ("Write 2 lines", "Write 4 lines", step("a", "ask", prompt="Write 2 lines\nIn exactly two lines.")),
        ("Rain in Oslo in March", "Rain in Oslo in May", step("a", "rain", place="Oslo March", when={"month": 3})),
        ("Sum sales.csv", "Sum returns.csv", query("The sum of sales")),
        ("Sum sales.csv", "Sum sales.json", query("Sum sales.csv")),
    ],
)
def test_a_change_that_code_cannot_follow_is_refused(old, new, plan):
    assert adapted(old, new, plan, paths=["sales.csv", "sales_2023.csv"]) is None
