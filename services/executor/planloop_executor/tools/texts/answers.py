"""A model's reply to a question on passages: its parts, its checks, and the quotations that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from planloop_contracts.figures import unfounded_figures
from planloop_executor.tools.texts.passages import Passage, sentences_of
from planloop_reasoning.arithmetic import evaluate, number_text
from planloop_runtime.inference.checked import Finding
from planloop_runtime.search.ranking import Corpus, terms_of

_ENDINGS = ("Answer", "Calculate", "Missing")
FORM = r"Facts: [^\n]+\n(Answer: (.|\n)+|(Calculate|Missing): [^\n]+)"
_COUNTS = {str(count) for count in range(13)}
_CONSTANTS = _COUNTS | {"24", "52", "60", "100", "365", "1000"}
"""Figures that a calculation may bring of its own."""
_WORDS_OF_A_SHORT_ANSWER = 8
_LEAST_SHARE_OF_A_FACT = 0.4
_LEAST_SHARE_OF_THE_BEST = 0.1
_MAX_QUOTATIONS = 60


@dataclass(frozen=True)
class Answer:
    passages: Sequence[Passage]
    """Those that the model was shown."""
    facts: str
    ending: str
    """The label of the reply's last part."""
    text: str
    agreed: int = 1
    """How many of the `candidates` gave it."""
    candidates: int = 1
    rivals: Sequence[str] = ()
    """What the others gave."""

    @classmethod
    def parse(cls, reply: str, passages: Sequence[Passage]) -> "Answer | None":
        """The first line that has the label of an ending ends the facts. None if there is no such line."""
        lines = reply.strip().split("\n")
        for number, line in enumerate(lines):
            label, _, rest = line.partition(":")
            if (ending := label.strip("*# ")) in _ENDINGS:
                text = rest.removeprefix("**")
                # For a list, a model may give each item facts and an answer of its own.
                later = lines[number + 1 :] if ending == "Answer" else []
                more_facts = [each for each in later if each.startswith("Facts:")]
                text = "\n".join([text, *(each.removeprefix("Answer: ") for each in later if each not in more_facts)])
                facts = "\n".join([*lines[:number], *more_facts]).replace("Facts:", "").strip("*\n ")
                if text.strip():
                    return cls(passages, facts, ending, text.strip())
        return None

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

    @property
    def is_short(self) -> bool:
        return len(self.result.split()) <= _WORDS_OF_A_SHORT_ANSWER

    def agrees_with(self, other: "Answer") -> bool:
        """One may have more words than the other, such as a unit."""
        if self.is_missing or other.is_missing:
            return self.is_missing and other.is_missing
        if self.calculation and other.calculation:
            return self.result == other.result
        ours, theirs = (set(terms_of(each.result.replace(",", ""))) for each in (self, other))
        return ours <= theirs or theirs <= ours

    def findings(self, given: str) -> list[Finding]:
        """`given` is what else the model was told, such as the question."""
        sources = [given, *(f"{passage.name} {passage.with_headings}" for passage in self.passages)]
        if self.calculation is not None and evaluate(f"({self.calculation}) + 0") is None:
            return [Finding("After Calculate:, write only numbers, brackets and + - * /. Words go after Answer:.")]
        own = _CONSTANTS if self.calculation else _COUNTS
        unfounded = [each for each in unfounded_figures(self.calculation or self.text, sources) if each not in own]
        if figures := ", ".join(unfounded[:3]):
            hint = f"The notes do not have {figures}. Copy their figures, and use Calculate: for any arithmetic."
            return [Finding(hint, f"The passages that were read do not hold {figures[:80]}, so check the answer.")]
        if rows := self._rows_crossed():
            warning = "The two figures come from different rows and different columns, so check the quotations."
            return [
                Finding(f"Take each figure from the row that is asked about. You mixed {' and '.join(rows)}", warning)
            ]
        if figure := self._figure_from_elsewhere():
            hint = f"The notes say {figure} of something else. If they do not give what is asked, end with Missing:."
            return [Finding(hint, f"The files may say {figure} of something else, so check the quotations.")]
        # An answer may be in other words, such as a yes, but the facts that it repeats must come from the passages.
        claimed = set(terms_of(self.text)) & set(terms_of(self.facts))
        invented = claimed.difference(*map(terms_of, sources))
        if (2 * len(invented) > len(claimed) and not self.calculation) or not self.quotations():
            warning = f'No passage that was read bears out "{self.result[:80]}", so check it.'
            return [Finding("Copy the facts from the notes, and use nothing else.", warning)]
        return []

    @cached_property
    def _sentences(self) -> tuple[list[tuple[Passage, str]], Corpus]:
        """Those of the passages, and a corpus in which each has its file's name, its title and its table's header."""
        sentences = [(passage, each) for passage in self.passages for each in sentences_of(passage.text)]
        return sentences, Corpus.of([f"{each.name} {each.title} {_header(each, s)} {s}" for each, s in sentences])

    def _figure_from_elsewhere(self) -> str | None:
        """One of the answer's, which a fact joins to words of one file, while it stands among others in another."""
        sentences, corpus = self._sentences
        figures = [each for each in unfounded_figures(self.text, []) if each not in _CONSTANTS]
        for fact, figure in product(_facts_in(self.facts), figures if self.ending == "Answer" else ()):
            holders = [place for place, (_, sentence) in enumerate(sentences) if _holds(sentence, figure)]
            if holders and _holds(fact, figure):
                scores = corpus.by_words(set(terms_of(fact)) - set(terms_of(" ".join(figures))))
                is_apart = all(sentences[place][0].path != sentences[scores.argmax()][0].path for place in holders)
                if is_apart and scores[holders].max() < _LEAST_SHARE_OF_THE_BEST * scores.max():
                    return figure
        return None

    def _rows_crossed(self) -> list[str]:
        """Two figures of a table belong together if they share a row or a column. If not, these are their rows."""
        figures = [each for each in unfounded_figures(self.calculation or "", []) if each not in _CONSTANTS]
        for passage in self.passages if len(figures) == 2 else ():
            rows = [line for line in passage.text.split("\n") if line.startswith("|")]
            cells = [(row, column, cell) for row in rows for column, cell in enumerate(row.split("|"))]
            ours, theirs = ([(row, column) for row, column, cell in cells if _holds(cell, each)] for each in figures)
            if ours and theirs and all(a[0] != b[0] and a[1] != b[1] for a in ours for b in theirs):
                return [ours[0][0], theirs[0][0]]
        return []

    def quotations(self) -> dict[Passage, list[str]]:
        """For each fact and figure, the sentence or row most like it, as the file has it. Rows bring their header."""
        sentences, corpus = self._sentences
        own = Corpus.of([sentence for _, sentence in sentences])
        chosen: set[int] = set()
        for fact in _facts_in(self.facts or self.text):
            terms = [term for term in terms_of(fact) if len(corpus.holders(term)[0])]
            if terms and len(terms) >= _LEAST_SHARE_OF_A_FACT * len(terms_of(fact)):
                chosen.add(int((corpus.by_words(terms) + own.by_words(terms)).argmax()))
        for figure in unfounded_figures(self.calculation or self.text, []):
            is_its_own = self.calculation and figure in _CONSTANTS
            if not is_its_own and not any(_holds(sentences[place][1], figure) for place in chosen):
                likeness = corpus.by_words(terms_of(self.facts))
                holders = [place for place, (_, sentence) in enumerate(sentences) if _holds(sentence, figure)]
                # A common figure stands in many places, so it counts only right after what is quoted.
                holders = [place for place in holders if figure not in _CONSTANTS or place - 1 in chosen]
                chosen.update(sorted(holders, key=lambda place: -likeness[place])[:1])
        found: dict[Passage, list[str]] = {}
        for passage, sentence in (sentences[place] for place in sorted(chosen)[:_MAX_QUOTATIONS]):
            quoted = [*found.get(passage, []), _header(passage, sentence), sentence]
            found[passage] = list(dict.fromkeys(filter(None, quoted)))
        return found


def most_agreed(answers: Sequence[Answer]) -> Answer:
    """The first, unless more agree on another. Long answers cannot be compared, so there is no vote on them."""
    if not all(answer.is_short or answer.is_missing for answer in answers):
        return answers[0]
    counted = [replace(each, agreed=sum(map(each.agrees_with, answers)), candidates=len(answers)) for each in answers]
    best = max(counted, key=lambda answer: answer.agreed)
    return replace(best, rivals=[each.result for each in answers if not (each.is_missing or each.agrees_with(best))])


def _facts_in(text: str) -> list[str]:
    return [part for each in sentences_of(text) for part in each.split("; ")]


def _holds(text: str, figure: str) -> bool:
    return not unfounded_figures(figure, [text])


def _header(passage: Passage, sentence: str) -> str:
    rows = (line for line in passage.text.split("\n") if line.startswith("|"))
    return next(rows) if sentence.startswith("|") else ""
