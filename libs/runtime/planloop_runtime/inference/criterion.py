"""What a request wants known of each row or document.

Asked whether a request needs judgement, a small model guesses. Asked to word the test itself, it is mostly right.
It finds such a test in nearly any request, though, so it is asked only where texts are to be picked or sorted.
"""

from dataclasses import dataclass

from planloop_contracts.phrases import clipped
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt

_IS, _TOPIC, _OR = "whether it is ", "its topic", " / "
_REPLY = rf"({_IS}|whether it contains |its )[^\n]{{1,100}}"
_REPLY_TOKENS = 40
_REQUEST_CHARACTERS = 400


@dataclass(frozen=True)
class Criterion:
    question: str = ""
    """The yes-or-no question that picks some of the items. It is empty where all are sorted into groups."""


async def criterion_of(request: str, model: Model) -> Criterion | None:
    """None where given words or stated facts decide, so that nothing is to be judged."""
    prompt = load_prompt(__package__, "criterion").fill(request=clipped(request, _REQUEST_CHARACTERS))
    said = (await model.ask(prompt, role="judge", max_tokens=_REPLY_TOKENS, pattern=_REPLY)).text.strip().rstrip(".")
    if said.startswith(_IS):
        return Criterion("" if _OR in said else f"Is it {said.removeprefix(_IS)}?")
    return Criterion() if said == _TOPIC else None
