import pytest

from tests.support.tables import ask, load


def lines(text):
    return text.replace(" / ", "\n") + "\n"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Shell,400 / Esso,300 / Total,250", [400, 300, 250]),
        ("Shell,400 / Esso,300 / Total,450", [400, 300, 450]),
        ("Shell,400 / Esso,300 / Total,710", [400, 300]),
        ("Shell,400 / Total,250 / Esso,300 / Grand total,950", [400, 250, 300]),
        ("A,5 / B,(2) / Total,3", [5, -2]),
        ("N,1 / N,2 / N Total,3 / S,5 / S Total,5 / Grand Total,8", [1, 2, 5]),
        ("a,1 / b,2 / Total,3 / c,5 / d,6 / Total,11", [1, 2, 5, 6]),
        ("a,9 / b,6 / Total income,15 / c,7 / d,1 / Total costs,8 / Net income,7", [9, 6, 7, 1]),
        (
            "a,9 / b,6 / Total sales,15 / c,4 / Gross profit,11 / d,1 / e,2 / Total costs,3 / Net profit,8",
            [9, 6, 4, 1, 2],
        ),
        ("a,1 / b,2 / Total toys,3 / Fishing net,40 / c,2", [1, 2, 40, 2]),
        ("Total,60 / N,10 / S,20 / W,30", [10, 20, 30]),
        ("a,700 / b,200 / Total,900 /  / Left,150", [700, 200]),
        ("a,1 / b,2 / Total,3 /  / c,5 / d,6", [1, 2, 5, 6]),
        ("a,5% / b,7% / Total,6%", [5, 7]),
        ("a,1 / b,3 / Total,4 / Average,2", [1, 3]),
    ],
)
def test_a_row_is_skipped_as_a_total_only_if_it_is_one(text, kept):
    assert [n for _, n in ask(load(lines(f"name,n / {text}")))[1]] == kept


@pytest.mark.parametrize(
    ("text", "columns", "count"),
    [
        ("z@a.org / b@a.org / z@a.org", ["column1"], 3),
        ("Ann,a@x.org / Bo,b@x.org", ["column1", "column2"], 2),
        ("AB-101,red / CD-202,blue", ["column1", "column2"], 2),
        ("name;amount", ["name", "amount"], 0),
        ("pear / fig / pear / plum", ["column1"], 4),
        ("Ann,Ulm / Bo,Hof / Cy,Ulm", ["column1", "column2"], 3),
        ("Name,City / Bo,Hof / Name,City / Cy,Ulm", ["Name", "City"], 2),
        ("Painter,Movement / Monet,Impressionism / Dali,Surrealism", ["Painter", "Movement"], 2),
        (
            "Item,2023,,2024, / ,n,kg,n,kg / a,1,2,3,4 / b,5,6,7,8",
            ["Item", "2023 n", "2023 kg", "2024 n", "2024 kg"],
            2,
        ),
        (",Q1,,Q2, / Item,n,kg,n,kg / a,1,2,3,4 / b,5,6,7,8", ["Item", "Q1 n", "Q1 kg", "Q2 n", "Q2 kg"], 2),
        (
            "Item,In,In,Out,Out / ,2023,2024,2023,2024 / a,1,2,3,4",
            ["Item", "In 2023", "In 2024", "Out 2023", "Out 2024"],
            1,
        ),
        ("Id,Contact, / ,Name,City / x,Ann,Ulm / y,Bo,Hof", ["Id", "Contact Name", "Contact City"], 2),
        ("Name,n, / Ann,n/a,late / Bo,2, / Cy,3,", ["Name", "n", "column3"], 3),
        ('"id","tags","x" / "1","a;b;c" / "2","d;e;f"', ["id", "tags", "x"], 2),
        ("id,tags,x / 1,a;b;c / 2,d;e;f", ["id", "tags", "x"], 2),
    ],
)
def test_a_header_may_have_no_row_or_several(text, columns, count):
    read, rows, _ = ask(load(lines(text)))
    assert (read, len(rows)) == (columns, count)


def test_a_header_that_may_be_data_is_doubted_until_a_query_names_it():
    engine = load(lines("Ada,Leeds / Ben,York / Cy,Hull"))
    assert "may be data" in ask(engine, "SELECT count(*) FROM t")[2][0]
    assert ask(engine, "SELECT Leeds FROM t")[2] == []


def test_a_text_file_may_hold_several_tables():
    engine = load(lines("Staff / name,age / Ann,30 / Bo,40 /  / Shops / city,rent,opened / Ulm,5,2020-01-05"), "Shops")
    assert ask(engine)[1] == [["Ann", 30], ["Bo", 40]]
    assert ask(engine, "FROM shops")[1] == [["Ulm", 5, "2020-01-05"]]


def test_what_follows_a_total_is_skipped_or_named():
    invoice = "item,unit,n / Tea,box,100 / Jam,jar,50 / ,Subtotal,150 / ,VAT 20%,30 / ,Total,180"
    assert ask(load(lines(invoice)), "SELECT sum(n) FROM t")[1] == [[150]]
    assert "kept line 6 ('Spare, 5')" in ask(load(lines("name,n / a,1 / b,2 / Total,3 /  / Spare,5")))[2][0]
