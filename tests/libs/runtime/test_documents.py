import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planloop_contracts.base import PlanloopError
from planloop_runtime.documents import as_yaml, parse_document, read_document


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_yaml_is_1_2_in_the_encodings_that_editors_save(tmp_path, encoding):
    (path := tmp_path / "plan.yaml").write_bytes("a: no\r\nb: 2026-01-02\r\nc: café\r\nd: 1:30\r\n".encode(encoding))
    assert read_document(path) == {"a": "no", "b": "2026-01-02", "c": "café", "d": "1:30"}


def test_a_reference_with_no_quotes_gets_a_message_that_says_so():
    with pytest.raises(PlanloopError, match=r"line 2.*quotes"):
        parse_document("a: 1\ntext: {{step}}", "plan.yaml")


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text(st.sampled_from("ab \n\t\r#:-{}'\"\\é\0\x85\u2028"), max_size=12))
def test_what_is_written_as_yaml_reads_back_the_same(text):
    assert parse_document(as_yaml({"steps": [{"code": text}]}), "plan") == {"steps": [{"code": text}]}
