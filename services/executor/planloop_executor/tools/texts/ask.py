"""A prompt, put to the model as it is. One that is too long for the model is shrunk in the open."""

from dataclasses import replace
from itertools import pairwise

from pydantic import PositiveInt

from planloop_contracts.base import PlanloopError
from planloop_contracts.schemas import object_of
from planloop_contracts.tools import Guide
from planloop_executor.tools.texts.passages import sentences_of
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.inference.tokens import TOKEN, estimate_prompt, estimate_tokens
from planloop_runtime.prompts import Prompt, load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_SHORTEST_REPLY = 256
_LONG_REPLY = 2048
_MAX_PARTS = 24
_GUIDE = Guide(
    title="Ask the model: {prompt}",
    summary="writes, rewrites or explains text; sees only what the prompt holds",
    listing="standing",
    request="prompt",
    prose=True,
    advanced=("sentences",),
)


@tool(effects="none", uses_model=True, guide=_GUIDE)
async def ask(step: StepContext, prompt: str, sentences: PositiveInt | None = None) -> str:
    """Puts a prompt to the language model, and returns its reply. The model sees no file but what the prompt holds."""
    template = load_prompt(__package__, "ask")
    if not step.model.profile.has("examples"):
        template = replace(template, prefix=template.prefix[:1])
    window = step.model.context_tokens - estimate_prompt(template.prefix)
    if estimate_tokens(prompt) > window - _SHORTEST_REPLY:
        prompt = await _condensed(step, prompt, window - _SHORTEST_REPLY)
    room = min(max(_LONG_REPLY, step.model.profile.reply_tokens), window - estimate_tokens(prompt))
    if sentences:
        step.stream(text := await _in_sentences(step, template.fill(prompt=prompt), sentences, room))
        return text
    reply = await step.model.ask(template.fill(prompt=prompt), on_text=step.stream, max_tokens=room)
    if reply.truncated:
        step.warn("The reply was cut off at the model's limit, so its end is missing: ask for less at a time.")
    return reply.text


async def _in_sentences(step: StepContext, prompt: Prompt, count: int, room: int) -> str:
    """A small model cannot count its sentences, so where it miscounts it is given a blank for each."""
    blanks = {f"sentence_{number + 1}": {"type": "string", "minLength": 2} for number in range(min(count, room))}
    schema = object_of(**blanks)

    async def write(this: Try) -> tuple[str, bool]:
        if not this.hints:
            reply = await this.model.ask(prompt, max_tokens=room)
            return reply.text, len(sentences_of(reply.text)) == count and not reply.truncated
        filled = await this.model.ask_json(prompt, schema, max_tokens=room)
        assert isinstance(filled, dict)
        parts = (str(filled[blank]).strip() for blank in blanks)
        return " ".join(f"{part}." if part[-1:].isalnum() else part for part in parts), True

    async def check(written: tuple[str, bool]) -> list[Finding]:
        warning = f"The reply is not the {count} whole sentences that were asked for."
        return [] if written[1] else [Finding("Fill one blank with each sentence.", warning)]

    checked = await ask_checked(step.model, write, check)
    for warning in checked.warnings:
        step.warn(warning)
    return checked.value[0]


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
        f"The text was too long for the model to read at once, so it answered from its notes on {len(notes)} parts, "
        "and details may be lost."
    )
    return condensed
