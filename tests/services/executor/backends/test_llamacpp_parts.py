import os

import numpy as np

from planloop_executor.backends.llamacpp.costs import CPU, CPU_IN_FOURS, GPU
from planloop_executor.backends.llamacpp.drafts import Draft, Drafter, worth_checking
from planloop_executor.backends.llamacpp.reasoning import ReasoningFilter, past_reasoning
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


def test_a_draft_continues_the_longest_match():
    tokens = [1, 2, 3, 4, 5, 9, 3, 7, 1]
    drafter = Drafter(tokens)
    assert drafter.draft().matched == 1
    tokens += [2, 3]
    assert (drafter.draft().tokens[:3], drafter.draft().matched) == ([4, 5, 9], 3)


def test_only_drafts_that_pay_are_checked():
    weak, strong = Draft([0] * 15, 0), Draft([0] * 15, 40)
    assert worth_checking([weak], 1, 32, CPU_IN_FOURS) == [0]
    assert worth_checking([strong], 1, 32, CPU_IN_FOURS) == [3]
    assert worth_checking([weak, strong], 2, 32, CPU_IN_FOURS) == [0, 2]
    assert worth_checking([weak] * 3, 3, 32, CPU) == [0, 0, 0]
    assert worth_checking([strong], 1, 6, GPU) == [5]


def test_a_reply_is_held_only_while_it_may_be_reasoning():
    plain, cut_off = ReasoningFilter(cut_off=False), ReasoningFilter(cut_off=True)
    assert [plain.add(piece) for piece in (b"<t", b"d>", b"<think>")] == [b"", b"<td>", b"<think>"]
    assert [cut_off.add(piece) for piece in (b"Hmm.", b"</think>\n", b"Yes")] == [b"", b"", b""]
    assert (plain.rest(), cut_off.rest()) == (b"", b"Yes")
    assert past_reasoning("<|start|>assistant").endswith("final<|message|>")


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
