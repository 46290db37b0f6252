"""A node's folder offers no key."""

from planloop_runtime.settings import Settings
from planloop_runtime.worker.node_folders import _listing


def test_a_key_is_left_out_by_its_name_or_its_content(tmp_path):
    for name, text in {"id_rsa": "", "deploy": "-----BEGIN EC PRIVATE KEY-----", "loans.csv": "a,b"}.items():
        (tmp_path / name).write_text(text)
    assert list(_listing("books", tmp_path, Settings(home=tmp_path / "home"))) == ["@books/loans.csv"]
