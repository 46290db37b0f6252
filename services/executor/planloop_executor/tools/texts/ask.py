"""A prompt, put to the model as it is. One that is too long for the model is shrunk in the open."""

import re
from itertools import pairwise

from pydantic import PositiveInt

from planloop_contracts.base import PlanloopError
from planloop_runtime.inference.tokens import TOKEN, estimate_prompt, estimate_tokens
from planloop_runtime.prompts import Prompt, load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_SHORTEST_REPLY = 256
_LONGEST_REPLY = 2048
_MAX_PARTS = 24
_SENTENCE_END = re.compile(r"(?<!\b[DM]r)(?<!\bMs)(?<!\bMrs)[.!?][\"')]*(?=\s+[^a-z\s]|$)|[。]")


@tool(effects="none", uses_model=True)
async def ask(step: StepContext, prompt: str, sentences: PositiveInt | None = None) -> str:
    """Puts a prompt to the language model, and returns its reply."""
    template = load_prompt(__package__, "ask")
    window = step.model.context_tokens - estimate_prompt(template.prefix)
    if estimate_tokens(prompt) > window - _SHORTEST_REPLY:
        prompt = await _condensed(step, prompt, window - _SHORTEST_REPLY)
    room = min(_LONGEST_REPLY, window - estimate_tokens(prompt))
    if sentences:
        step.stream(text := await _in_sentences(step, template.fill(prompt=prompt), sentences, room))
        return text
    reply = await step.model.ask(template.fill(prompt=prompt), on_text=step.stream, max_tokens=room)
    if reply.truncated:
        step.warn(f"The reply of step {step.step_id} was cut off at the model's token limit.")
    return reply.text


async def _in_sentences(step: StepContext, prompt: Prompt, count: int, room: int) -> str:
    """A small model cannot count its sentences, so where it miscounts it is given a blank for each."""
    reply = await step.model.ask(prompt, max_tokens=room)
    if len(_SENTENCE_END.findall(reply.text)) != count or reply.truncated:
        blanks = {f"sentence_{number + 1}": {"type": "string", "minLength": 2} for number in range(min(count, room))}
        schema = {"type": "object", "properties": blanks, "required": list(blanks), "additionalProperties": False}
        try:
            filled = await step.model.ask_json(prompt, schema, max_tokens=room)
            assert isinstance(filled, dict)
            return " ".join(re.sub(r"(?<=\w)$", ".", str(filled[blank]).strip()) for blank in blanks)
        except PlanloopError as error:
            if error.code != "bad_output":
                raise
            step.warn(f"The reply of step {step.step_id} is not the {count} whole sentences that were asked for.")
    return reply.text


async def _condensed(step: StepContext, prompt: str, room: int) -> str:
    """The request stands at the start or the end, so those stay whole, and the model takes notes on the rest."""
    size = estimate_tokens(prompt)
    too_long = PlanloopError(
        "context_overflow",
        f"the prompt has about {size:,} tokens and the model's context holds {step.model.context_tokens:,}; "
        "pick out the relevant part with search or query_table, or use a model with a larger context_tokens",
    )
    edge = min(room // 6, 120)
    part_size = room - 2 * edge
    if edge < 20 or size > _MAX_PARTS * part_size:
        raise too_long
    starts = [token.start() for token in TOKEN.finditer(prompt)]
    opening, ending = prompt[: starts[edge]], prompt[starts[-edge] :]
    # A part ends with a line where one is near, so that no fact is cut in two.
    inner = starts[:: part_size - edge][1:]
    near = dict(zip(starts[edge:], starts, strict=False))
    cuts = [0, *(prompt.rfind("\n", near[cut], cut) + 1 or cut for cut in inner), len(prompt)]
    note_size = min(_SHORTEST_REPLY, part_size // len(cuts))
    notes = []
    for start, end in pairwise(cuts):
        question = load_prompt(__package__, "ask_notes").fill(opening=opening, part=prompt[start:end], ending=ending)
        notes.append((await step.model.ask(question, max_tokens=note_size)).text)
    condensed = "\n".join([opening, "[Notes on the text that stood here:", *notes, "]", ending])
    if estimate_tokens(condensed) > room + _SHORTEST_REPLY // 2:
        raise too_long
    step.warn(
        f"The prompt of step {step.step_id} (about {size:,} tokens) was too long for the model's context, so it was "
        f"read in {len(notes)} parts and answered from notes on them. Details may be lost."
    )
    return condensed
