"""Turns each of a task's steps into a recipe's: its fixed call, with inputs and references for what may vary."""

from collections.abc import Iterator, Mapping
from itertools import count

from pydantic import JsonValue

from planloop._sdk.recipes.runs import Run
from planloop._sdk.recipes.templates import has_word, own_text, redirected, replaced, to_input
from planloop_contracts.figures import unfounded_figures
from planloop_contracts.inputs import Input
from planloop_contracts.plan import Asked, Step
from planloop_contracts.recipes import VALUES, FixedCall
from planloop_contracts.references import INPUTS, Reference, escape, parse, references_in, text_of

FILE_TYPES = ("file", "new_file")
_TELLING_LENGTH = 3
"""A shorter value may equal an earlier result by chance."""


class StepMaker:
    def __init__(self, run: Run, inputs: Mapping[str, Input]) -> None:
        self._run = run
        self.inputs = dict(inputs)
        self.pinned: dict[str, list[str]] = {}
        """For each result that must stay as it is, the steps that hold something of it which no reference can give."""

    def fixed(self, step: Step, call: FixedCall, names: Mapping[str, str] | None = None) -> Step:
        """The step stays as it is if the call would not follow one of its references. `names` has inputs for values."""
        before, taken, references = dict(self.inputs), list[str](), {}
        for name, value in call.values.items():
            known = (names or {}).get(name)
            template = to_input(known) if known else self._source_of(step, name, text_of(value.default))
            if not template:
                taken.append(self._input_for(name, value, taken))
            references[Reference(VALUES, (name,))] = template or to_input(taken[-1])
        args = {name: redirected(value, references) for name, value in call.args.items()}
        if set(map(_origin, references_in(step.args))) - set(map(_origin, references_in(args))):
            self.inputs = before
            return step
        assert step.tool
        asked = (
            Asked(tool=step.tool, args=step.args) if step.args.get(self._run.guide(step.tool).request or "") else None
        )
        on_error = None if step.on_error == "replan" else step.on_error
        return step.model_copy(update={"tool": call.tool, "args": args, "asked": asked, "on_error": on_error})

    def _source_of(self, step: Step, name: str, text: str) -> str | None:
        """The reference that the value came from, if it came from an input or a result."""
        run = self._run
        for root, *fields in map(_origin, references_in(step.args)):
            if root == INPUTS and fields and text_of(run.task.inputs.get(fields[0])).casefold() == text.casefold():
                return to_input(fields[0])
            if root in run.outputs and (reference := run.values_of(root).get(text)):
                return reference
        if name == "limit" or text in ("0", "1") or has_word(run.goal, text):
            return None
        for earlier in reversed(run.seen_before(step)):
            if len(text) >= _TELLING_LENGTH and (reference := run.values_of(earlier).get(text)):
                return reference
            # What the planner only read is where it found a spelling, and what a step worked out is a finding.
            output = run.outputs[earlier]
            is_figure = text[-1:].isdigit() and not unfounded_figures(text, [output.result.text])
            if output.evidence and (is_figure or has_word(output.result.text, text)):
                self._pin(earlier, step)
        return None

    def _input_for(self, name: str, value: Input, taken: list[str]) -> str:
        """Two steps that have the same text or file share its input. `taken` are those of this step."""
        for known, each in self.inputs.items():
            is_shared = known == name or (value.type not in ("number", "date") and known not in taken)
            if each.default == value.default and each.type and is_shared:
                return known
        free = next(each for each in _numbered(name) if each not in self.inputs)
        self.inputs[free] = value
        return free

    def note_files(self, step: Step) -> None:
        """Makes an input of each path that the step spells out."""
        guide = self._run.guide(step.tool)
        for argument in dict.fromkeys([*guide.reads, *guide.writes]):
            given = step.args.get(argument)
            for parts in (
                parse(each) for each in (given if isinstance(given, list) else [given]) if isinstance(each, str)
            ):
                if len(parts) == 1 and isinstance(path := parts[0], str) and path.strip("./") and "\n" not in path:
                    if argument in guide.reads:
                        self._input_for("file", Input(type="file", default=path), [])
                    else:
                        self._input_for("output", Input(type="new_file", default=path), [])

    def following_inputs(self, step: Step, written: Step) -> Step:
        """With a reference wherever its own text repeats an input or an earlier result. `written` is as it ran."""
        seen = self._run.seen_before(written)
        copied = {
            text: reference
            for earlier in seen
            for text, reference in self._run.values_of(earlier).items()
            if len(text) >= _TELLING_LENGTH and not has_word(self._run.goal, text)
        }
        if step.tool != written.tool:
            asked = step.asked and Asked(tool=step.asked.tool, args=self._in_words(written, copied))
            return step.model_copy(update={"args": self.with_paths(step.args, written), "asked": asked})
        if self._run.runs_code(step.tool):
            for text, reference in copied.items():
                if has_word(own_text(step.args), text):
                    self._pin(references_in(reference)[0].root, step)
            return step.model_copy(update={"args": self._in_code(step)})
        objective = step.objective and replaced(step.objective, copied | self._said())
        step = step.model_copy(update={"args": self._in_words(step, copied), "objective": objective})
        self._pin_what_it_retells(step, seen)
        return step

    def unsaid(self) -> list[str]:
        """The inputs that the goal words in another way, such as a month's first day. No text can follow those."""
        said = self._said().values()
        return [
            name
            for name, each in self.inputs.items()
            if each.type not in (None, *FILE_TYPES) and to_input(name) not in said
        ]

    def _paths(self) -> dict[str, str]:
        return {text_of(each.default): to_input(name) for name, each in self.inputs.items() if each.type in FILE_TYPES}

    def _unmistakable_paths(self) -> dict[str, str]:
        """A folder's bare name may also be a word."""
        return {path: reference for path, reference in self._paths().items() if "." in path or "/" in path}

    def _said(self) -> dict[str, str]:
        """The values that the goal spells out, which other steps may therefore repeat."""
        texts = {
            text_of(each.default): name for name, each in self.inputs.items() if each.type not in (None, *FILE_TYPES)
        }
        said = {text: to_input(name) for text, name in texts.items() if has_word(self._run.goal, text)}
        return said | self._unmistakable_paths()

    def _in_words(self, step: Step, copied: Mapping[str, str]) -> dict[str, JsonValue]:
        guide, spec = self._run.guide(step.tool), self._run.tools.get(step.tool or "")

        def rewritten(name: str, value: JsonValue) -> JsonValue:
            if name in (*guide.reads, *guide.writes):
                return _swapped(value, self._paths())
            is_choice = spec and "enum" in text_of(spec.arguments.get(name, {}))
            return value if is_choice else replaced(value, {**copied, **self._said()})

        return {name: rewritten(name, value) for name, value in step.args.items()}

    def with_paths(self, args: dict[str, JsonValue], written: Step | None = None) -> dict[str, JsonValue]:
        """A fixed call's arguments, with inputs for its paths. `written` is the step that it stands for."""
        own = own_text(written.args if written else None).split("\n")
        paths = self._unmistakable_paths() | {path: each for path, each in self._paths().items() if path in own}
        return {name: _swapped(value, paths) for name, value in args.items()}

    def _in_code(self, step: Step) -> dict[str, JsonValue]:
        """Of other values, only a whole string is surely the value and no name in the code."""
        texts = {text_of(each.default): name for name, each in self.inputs.items() if each.type in ("text", "date")}
        quoted = {q + text + q: q + to_input(name) + q for text, name in texts.items() for q in "'\""}
        templates = quoted | self._unmistakable_paths()
        return {name: replaced(_swapped(value, self._paths()), templates) for name, value in step.args.items()}

    def _pin_what_it_retells(self, step: Step, seen: list[str]) -> None:
        """The planner may have written the step's text from results, which a recipe would then repeat for ever."""
        run, guide = self._run, self._run.guide(step.tool)
        findings = [earlier for earlier in seen if not run.outputs[earlier].changes]
        if guide.writes and not guide.reads and not step.steps_read():
            for earlier in findings:
                self._pin(earlier, step)
        for figure in unfounded_figures(own_text(step.args), [run.goal]):
            for earlier in findings:
                if len(figure) > 1 and not unfounded_figures(figure, [run.outputs[earlier].result.text]):
                    self._pin(earlier, step)

    def _pin(self, earlier: str, step: Step) -> None:
        if step.id not in (holders := self.pinned.setdefault(earlier, [])):
            holders.append(step.id)


def _origin(reference: Reference) -> tuple[str, ...]:
    """The input or the step that it reads."""
    return (reference.root, *reference.fields[: reference.root == INPUTS])


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def _swapped(value: JsonValue, paths: Mapping[str, str]) -> JsonValue:
    """With the reference to a path in its place, where that is the value or one of its own members."""
    written = {escape(path): reference for path, reference in paths.items()}

    def swap(each: JsonValue) -> JsonValue:
        if isinstance(each, list):
            return list(map(swap, each))
        return written.get(each, each) if isinstance(each, str) else each

    return {key: swap(each) for key, each in value.items()} if isinstance(value, dict) else swap(value)
