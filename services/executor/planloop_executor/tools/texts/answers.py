"""A model's reply to a question on passages: its parts, its checks, and the quotations that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass

from planloop_contracts.base import PlanloopError
from planloop_contracts.figures import unfounded_figures
from planloop_executor.tools.texts.passages import Passage, sentences_of
from planloop_reasoning.arithmetic import evaluate, number_text
from planloop_runtime.inference.checked import Finding
from planloop_runtime.search.ranking import Corpus, terms_of

_ENDINGS = ("Answer", "Calculate", "Missing")
_CONSTANTS = " ".join(map(str, [*range(13), 24, 52, 60, 100, 365, 1000]))
"""Figures that a calculation or a count may bring of its own."""
_LEAST_SHARE_OF_A_FACT = 0.4
_MAX_QUOTATIONS = 60


@dataclass(frozen=True)
class Answer:
    passages: Sequence[Passage]
    """Those that the model was shown."""
    facts: str
    ending: str
    """The label of the reply's last part."""
    text: str

    @classmethod
    def parse(cls, reply: str, passages: Sequence[Passage]) -> "Answer":
        """The first line that has the label of an ending ends the facts."""
        lines = reply.strip().split("\n")
        for number, line in enumerate(lines):
            label, _, rest = line.partition(":")
            if (ending := label.strip("*# ")) in _ENDINGS:
                text = rest.removeprefix("**")
                text = "\n".join([text, *lines[number + 1 :]]) if ending == "Answer" else text
                facts = "\n".join(lines[:number]).replace("Facts:", "", 1).strip("*\n ")
                if text.strip():
                    return cls(passages, facts, ending, text.strip())
        raise PlanloopError("bad_output", "End with a line that starts with Answer:, Calculate: or Missing:.")

    @property
    def is_missing(self) -> bool:
        return self.ending == "Missing"

    @property
    def calculation(self) -> str | None:
        """Without any result that the model put after it."""
        return self.text.partition("=")[0].strip() if self.ending == "Calculate" else None

    @property
    def result(self) -> str:
        value = evaluate(f"({self.calculation}) + 0") if self.calculation else None
        return self.text if value is None else number_text(value)

    def findings(self, given: str) -> list[Finding]:
        """`given` is what else the model was told, such as the question."""
        sources = [given, *(f"{passage.name} {passage.with_headings}" for passage in self.passages)]
        if self.calculation is not None and evaluate(f"({self.calculation}) + 0") is None:
            return [Finding("After Calculate:, write only numbers, brackets and + - * /. Words go after Answer:.")]
        if figures := ", ".join(unfounded_figures(self.calculation or self.text, [*sources, _CONSTANTS])[:3]):
            hint = f"The notes do not have {figures}. Copy their figures, and use Calculate: for any arithmetic."
            return [Finding(hint, f"The passages that were read do not hold {figures[:80]}, so check the answer.")]
        # An answer may be in other words, such as a yes, but the facts that it repeats must come from the passages.
        claimed = set(terms_of(self.text)) & set(terms_of(self.facts))
        invented = claimed.difference(*map(terms_of, sources))
        if (2 * len(invented) > len(claimed) and not self.calculation) or not self.quotations():
            warning = f'No passage that was read bears out "{self.result[:80]}", so check it.'
            return [Finding("Copy the facts from the notes, and use nothing else.", warning)]
        return []

    def quotations(self) -> dict[Passage, list[str]]:
        """For each fact, the sentence or row that is most like it, as the file has it. A row comes with its header."""
        sentences = [(passage, each) for passage in self.passages for each in sentences_of(passage.text)]
        corpus = Corpus.of([f"{passage.name} {passage.title} {_header(passage, s)} {s}" for passage, s in sentences])
        own = Corpus.of([sentence for _, sentence in sentences])
        chosen: set[int] = set()
        for fact in [part for each in sentences_of(self.facts or self.text) for part in each.split("; ")]:
            terms = [term for term in terms_of(fact) if len(corpus.holders(term)[0])]
            if terms and len(terms) >= _LEAST_SHARE_OF_A_FACT * len(terms_of(fact)):
                chosen.add(int((corpus.by_words(terms) + own.by_words(terms)).argmax()))
        found: dict[Passage, list[str]] = {}
        for passage, sentence in (sentences[place] for place in sorted(chosen)[:_MAX_QUOTATIONS]):
            quoted = [*found.get(passage, []), _header(passage, sentence), sentence]
            found[passage] = list(dict.fromkeys(filter(None, quoted)))
        return found


def _header(passage: Passage, sentence: str) -> str:
    rows = (line for line in passage.text.split("\n") if line.startswith("|"))
    return next(rows) if sentence.startswith("|") else ""
