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
