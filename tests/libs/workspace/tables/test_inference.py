import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import Limits
from planloop_contracts.references import Code
from tests.support.documents import workbook
from tests.support.tables import ask, load


def column(*cells):
    return "id;x\n" + "".join(f"row{number};{cell}\n" for number, cell in enumerate(cells))


def values(engine):
    return [cell for (cell,) in ask(engine, "SELECT x FROM t")[1]]


@pytest.mark.parametrize(
    "readings",
    [
        {"1 234,5": 1234.5, "1\u00a0000": 1000, "\u22123,5": -3.5, "4,5-": -4.5, ",5": 0.5},
        {"CHF 1'234.50": 1234.5, "+2": 2, "-CHF 3": -3},
        {"12,34,567": 1234567, "1,000": 1000},
        {"1.5e3": 1500, "2E-2": 0.02},
        {"12%": 12, "7.5 %": 7.5},
        {"1.234": 1.234, "0.125": 0.125},
        {"9007199254740993": 9007199254740993, "-": None},
        {"007": "007", '="010"': "010", "123": "123"},
        {"NA": "NA", "DE": "DE"},
        {"TRUE": True, "false": False},
        {"5 Jan 2024": "2024-01-05", "March 3rd, 2024": "2024-03-03", "07-SEPT-24": "2024-09-07"},
        {"2024/1/5": "2024-01-05", "Monday, January 8, 2024": "2024-01-08", "31/01/2024": "2024-01-31"},
        {"1/31/2024 1:05 PM": "2024-01-31 13:05:00", "2/1/2024 12:30 AM": "2024-02-01 00:30:00"},
        {"2024-01-05T10:00:00+02:00": "2024-01-05 08:00:00", "2024-01-05T10:00:00Z": "2024-01-05 10:00:00"},
        {"1.2.10": "1.2.10", "1.3.11": "1.3.11"},
        {"12E3": "12E3", "7731": "7731"},
        {"１２３．５": 123.5, "7": 7},
        {"05.03.2024": "2024-03-05", "2024-04-06": "2024-04-06"},
        {"45296": "2024-01-05", "2024-04-06": "2024-04-06"},
        {"1e3": 1000, "25": 25},
        {"1.1": "1.1", "1.10": "1.10", "2": "2"},
        {"1.5": 1.5, "1.50": 1.5, "2.25": 2.25},
        {"1,500.00 CR": 1500, "30.25 DR": -30.25},
        {"12.00": 12, "5.00Cr": -5},
        {"'=1+1": "=1+1", "'@a": "@a", "'b": "'b"},
        {"41:15": "41:15:00", "8:00": "08:00:00"},
        {"09:30": "09:30", "17:00": "17:00"},
        {"14/03/58": "1958-03-14", "21/07/85": "1985-07-21", "30/01/12": "2012-01-30"},
        {"14/03/24": "2024-03-14", "14/03/34": "2034-03-14", "14/03/44": "2044-03-14"},
        {"2024-03-31 21:30 -0700": "2024-03-31 21:30:00", "2024-01-05 10:00 -0800": "2024-01-05 10:00:00"},
        {"2024-01-05T10:00+01:00": "2024-01-05 09:00:00", "2024-01-06T10:00+02:00": "2024-01-06 08:00:00"},
    ],
    ids=lambda readings: next(iter(readings)),
)
def test_values_are_read_as_they_were_meant(readings):
    assert values(load(column(*readings))) == list(readings.values())


@pytest.mark.parametrize(
    ("cells", "setting", "choices"),
    [
        (("1.234", "5"), "decimal_mark", {".": [1.234, 5], ",": [1234, 5]}),
        (("01/02/2024",), "date_order", {"dmy": ["2024-02-01"], "mdy": ["2024-01-02"]}),
    ],
)
def test_an_ambiguous_column_stops_only_the_queries_that_name_it(cells, setting, choices):
    engine = load(column(*cells))
    with pytest.raises(PlanloopError, match=f"t.csv, line 2 has '{cells[0]}'.*{setting}") as raised:
        values(engine)
    assert raised.value.code == "ambiguous_table"
    assert ask(engine, "SELECT count(*) FROM t")[1:] == ([[len(cells)]], [])
    assert setting in ask(engine, "SELECT * FROM t")[2][0]
    assert setting in engine.describe()[0].columns[1].problem
    for choice, expected in choices.items():
        assert values(load(column(*cells), **{setting: choice})) == expected


@pytest.mark.parametrize("cells", [("1.5", "2,5"), ("13/01/2024", "01/14/2024")])
def test_a_column_written_in_two_ways_names_both(cells):
    with pytest.raises(PlanloopError, match=r"line \d has .* but .*line \d has"):
        values(load(column(*cells)))


@pytest.mark.parametrize(
    ("text", "first", "said"),
    [
        ("x;price\n1.234;2,50\n", 1234, None),
        ("x;paid\n01/02/2024;25/02/2024\n", "2024-02-01", None),
        ('x,id\n"£280,395",a\n', 280395, None),
        ("x;id\n$1,200;a\n", 1200, None),
        ("x;price\n£1,200;2,50\n", 1.2, "warning"),
        ('x,id\n"€1,459",a\n', 1459, "warning"),
        ("x,id\n1.234,a\n", 1.234, "warning"),
        ('x,id\n"1,200",a\n950,b\n"14,530",c\n"2,005",d\n', 1200, "note"),
        ("x;id\n01.02.2024;a\n", "2024-02-01", "note"),
        ("x,id\n12%,a\n7%,b\n", 12, "note"),
        ("x,id\n12%,a\n0.07,b\n", 12, "warning"),
        ("x,id\n5,a\nn/a,b\n", 5, "note"),
        ("x,id\n5,a\nn/a,b\n#REF!,c\n", 5, "warning"),
        ("Sales\n\nid,x\na,5\nb,6\nTotal,11\n\nPrices exclude tax\n", 5, "note"),
        ("id,x\na,5\nb,6\nTotal Wine,3\n", 5, "warning"),
        ("id,x\na,5\nb,6\nZoe\n", 5, "warning"),
        ("id,x,y\na,5,1\nb,6,about 2\nc,7,3\n", 5, None),
    ],
)
def test_only_what_stays_doubtful_is_a_warning(text, first, said):
    result = load(text).query(Code(("SELECT x FROM t",)), Limits())
    assert (result.rows[0], "warning" if result.warnings else "note" if result.notes else None) == ([first], said)


def test_a_setting_never_rereads_a_typed_cell():
    assert values(load({"t.xlsx": workbook(S=[["id", "x"], ["a", 1.234]])}, decimal_mark=",")) == [1.234]


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ((*map(str, range(300)), "about 5"), "line 302 has 'about 5', which is not a number"),
        (("2024-01-05", "2024-02-30"), "'2024-02-30', which is not a date"),
        (("$5", "€6"), "different units"),
        (("9:00 AM", "1:00 PM"), "not by size or time"),
        (("North", "NORTH"), "different values"),
    ],
)
def test_a_doubtful_column_stays_text_with_a_warning(cells, warning):
    _, rows, warnings = ask(load(column(*cells)), "SELECT x FROM t")
    assert rows == [[cell] for cell in cells]
    assert warning in warnings[0]


def test_a_date_column_of_serial_numbers_holds_dates():
    assert ask(load("date,n\n45296,45296\n"))[1] == [["2024-01-05", 45296]]


def test_eight_digits_are_a_date_for_a_query_that_needs_one():
    engine = load(column("20240301", "20240402"))
    assert ask(engine, "SELECT x FROM t WHERE x > 20240401")[1:] == ([[20240402]], [])
    _, rows, (warning,) = ask(engine, "SELECT x FROM t WHERE month(x) = 3")
    assert (rows, "year, month and day" in warning) == ([[20240301]], True)


def test_only_the_columns_that_a_query_fails_on_are_read_another_way():
    engine = load("day,hours,zip,part\n20240301,30:00,00501,1.1\n20240302,8:30,10115,1.10\n")
    assert ask(engine, "SELECT sum(hours), max(month(day)) FROM t")[1] == [["38:30:00", 3]]
    assert ask(engine, "SELECT zip FROM t WHERE zip < 600")[1] == [["00501"]]
    with pytest.raises(PlanloopError, match="like a code"):
        ask(engine, "SELECT part FROM t WHERE part > 1")


def test_times_in_two_zones_keep_the_distance_between_them():
    engine = load("off,down\n2024-06-01T10:00+01:00,2024-06-01T13:00-04:00\n")
    assert ask(engine, "SELECT down - off FROM t")[1] == [["08:00:00"]]
