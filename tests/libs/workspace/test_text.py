import pytest

from planloop_contracts.base import PlanloopError
from planloop_workspace.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["", "a", "£", "€5", "5 °C", "Växjö, Åmål", "price\r\n€1,50\r\n", "é charset=windows-1252"]
)
def test_short_text_reads_the_same_in_every_encoding(text, encoding):
    assert decode(text.encode(encoding), "note.txt") == text


def test_the_legacy_encoding_is_a_choice():
    assert decode("Привет".encode("cp1251"), "note.txt", "cp1251") == "Привет"


def test_binary_data_is_refused_by_name():
    with pytest.raises(PlanloopError, match=r"logo\.png is not text"):
        decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "logo.png")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Tea,£5.00\nJam,£15.00\n"),
        ("cp1252", "Nuñez,5 m³\n"),
        ("cp1252", "Pierre va à Paris\nRetour à Lyon\n"),
        ("utf-16-be", "Köln,5\n"),
        ("cp1250", "imię;miasto\nŁukasz;Łódź\n"),
        ("cp1251", "Город;Сумма\nМосква;10\n"),
        ("gb18030", "城市,金额\n北京,10\n"),
        ("cp932", "名前,金額\n東京,5\n"),
    ],
)
def test_a_legacy_encoding_is_detected_however_late_it_shows(encoding, text):
    text = "1,Smith,22.50\n" * 20_000 + text
    assert decode(text.encode(encoding), "t.csv") == text


def test_a_line_added_in_another_encoding_spoils_no_other():
    assert decode("Zoë\n".encode() + "Müller\n".encode("cp1252"), "t.csv") == "Zoë\nMüller\n"
