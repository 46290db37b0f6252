import os

import numpy as np

from planloop_executor.backends.llamacpp.stores import DiskStore
from planloop_executor.backends.reply_text import ReplyText

STATE = np.ones(10_000, np.uint8)


def test_a_character_split_across_tokens_arrives_whole():
    text = ReplyText([])
    assert [text.add(bytes([byte])) for byte in "a😀".encode()] == ["a", "", "", "", "😀"]


def test_the_start_of_a_stop_string_is_held_back():
    text = ReplyText(["END", ""])
    assert [text.add(piece) for piece in (b"aE", b"Nb", b"E")] == ["a", "ENb", ""]
    assert (text.rest(), text.stopped) == ("E", False)
    assert (text.add(b"ND more"), text.rest(), text.stopped) == ("", "", True)


def test_disk_drops_the_least_recently_used_and_keeps_models_apart(tmp_path):
    store = DiskStore(tmp_path, "one", 25_000)
    store.put((1,), STATE)
    store.put((2,), STATE)
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    assert (store.get((1,)) == STATE).all()
    store.put((3,), STATE)
    assert sorted(store.saved()) == [(1,), (3,)]
    assert DiskStore(tmp_path, "other", 25_000).saved() == []


def test_a_folder_that_cannot_be_written_is_only_a_miss(tmp_path):
    (tmp_path / "file").touch()
    store = DiskStore(tmp_path / "file" / "prefixes", "one", 25_000)
    store.put((1,), STATE)
    assert (store.saved(), store.get((1,))) == ([], None)
