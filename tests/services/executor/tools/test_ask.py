import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.texts.ask import ask, estimate_tokens
from planloop_runtime.inference.client import Reply
from tests.support.replies import Replies
from tests.support.steps import call, make_step


async def test_a_prompt_is_passed_on_once_and_its_reply_streams(tmp_path):
    replies, streamed = Replies("```hi```"), []
    step = make_step(tmp_path, model=replies.model)
    step.stream = streamed.append
    assert await call(ask, step, {"a": "$x {{b}}"}, prompt="Say {{a}}") == b"```hi```"
    assert replies.questions == ["Say $x {{b}}"]
    assert (streamed, step.warnings) == (["```hi```"], [])


async def test_a_reply_that_was_cut_off_is_warned_of(tmp_path):
    step = make_step(tmp_path, model=Replies(Reply("Once upon", truncated=True)).model)
    assert await call(ask, step, prompt="A story") == b"Once upon"
    assert "cut off" in step.warnings[0]


async def test_a_long_prompt_is_read_in_parts_that_each_fit_and_hold_the_request(tmp_path):
    replies = Replies("a note", context_tokens=2048)
    step = make_step(tmp_path, model=replies.model)
    lines = [f"Crate {number} holds pears." for number in range(2000)]
    await call(ask, step, prompt="\n".join(["Find the plums.", *lines, "Be brief."]))
    for generation, question in zip(replies.calls, replies.questions, strict=True):
        assert sum(estimate_tokens(message.content) for message in generation.messages) + generation.max_tokens <= 2048
        assert "Find the plums." in question
        assert "Be brief." in question
    read = "".join(replies.questions)
    assert all(line in read for line in lines)
    assert "too long" in step.warnings[0]


async def test_a_prompt_far_beyond_the_context_is_refused(tmp_path):
    replies = Replies("x", context_tokens=2048)
    with pytest.raises(PlanloopError, match="context holds 2,048"):
        await call(ask, make_step(tmp_path, model=replies.model), prompt="word " * 200_000)
    assert not replies.calls


@pytest.mark.parametrize(("first", "calls"), [("Dr. Li won. She ran 3.5 km.", 1), ("Dr. Li won with 3.5 km.", 2)])
async def test_a_reply_is_held_to_its_number_of_sentences(tmp_path, first, calls):
    replies = Replies(first, {"sentence_1": "Dr. Li won", "sentence_2": "She ran 3.5 km."})
    step = make_step(tmp_path, model=replies.model)
    assert await call(ask, step, prompt="Who won?", sentences=2) == b"Dr. Li won. She ran 3.5 km."
    assert len(replies.calls) == calls
