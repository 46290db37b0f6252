"""A question on texts: code finds the passages, the model answers from them, and code holds the answer to them."""

import re
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import matching
from planloop_executor.support.questions import Question, understand
from planloop_executor.support.replies import NOT_IN_FILES, labelled
from planloop_executor.tools.reasoning.reason import solver_for
from planloop_executor.tools.texts.library import Library, Passage, open_library
from planloop_executor.tools.texts.search import find_passages, look_alikes
from planloop_reasoning.arithmetic import NUMBER, evaluate, number_text
from planloop_reasoning.working import numbers_in
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.tables.formats import format_of

_MAX_TOKENS = 220
_MAX_ALIKE = 24
_MAX_NAMING = 4
_WORKINGS = 2
_GATHERS = r"total|altogether|in all|overall|combined|sum|how (?:many times|often)|all|every|each|list|average"
_SURVEYS = r"list|summari[sz]e|(?:all|every|each)(?: of)?(?: the)? (?:documents?|files?|notes?|texts?)"
"""Such a question seldom has the texts' own words, so where they are short it gets them all."""
_WHOLE_CHARACTERS = 4000
_CHANGES = r"current\w*|latest|now|final\w*|last|most recent\w*|in the end"
_EXTREMES = r"the (?:most|least|best|worst|(?:high|low|larg|bigg|small|cheap|dear|long|short|heavi|earli)est)"
_SPREAD = f"{_GATHERS}|{_CHANGES}|{_EXTREMES}"
_MENTIONING = r"(how many|which) (?:of )?(?:the |my |our )?(?:\w+ ){1,2}(?:mention|contain|refer to|talk about)s? (.+)"
_ORDERS = "find tell show give look determine identify"
_SENTENCE = re.compile(r"(?<=[.!?])\s+(?=[A-Z\"'])|\n+")

Excerpts = dict[Passage, str]


@tool(effects="none", uses_model=True, uses_files=True)
async def query_texts(step: StepContext, question: str, path: str | None = None) -> str:
    """Answers a question from the workspace's texts, or from those in one file, folder or glob."""
    return await answer_from_texts(step, await understand(step, question), path)


async def answer_from_texts(step: StepContext, asked: Question, path: str | None = None) -> str:
    library = await open_library(step, _texts(step, path))
    if listing := _files_that_mention(step, library, asked):
        return listing
    names, terms = library.names_in(asked.prose), library.terms(str(asked))
    is_survey = bool(asked.says(_SURVEYS)) and sum(len(passage.text) for passage in library.held) <= _WHOLE_CHARACTERS
    excerpts = {passage: _body(passage) for passage in library.held} if is_survey else _excerpts(step, library, asked)
    if not excerpts or (names and not any(library.has(term) for name in names for term in name)):
        return f"{NOT_IN_FILES}: nothing in them mentions what is asked about."
    facts, answer = await _read(step, excerpts, asked)
    if answer and not is_survey and (fewer := _without_misleading(library, excerpts, asked, answer)):
        facts, answer = await _read(step, excerpts := fewer, asked)
    is_short = _is_unfounded(library, facts, answer) or _lacks_its_kind(library, excerpts, asked)
    if is_short and (further := _further(library, facts, terms, excerpts)):
        excerpts |= {passage: _body(passage) for passage in further}
        facts, answer = await _read(step, excerpts, asked)
    if answer is None:
        for passage in excerpts:
            step.cite(passage.path, passage.lines)
        return f"{NOT_IN_FILES}."
    if doubt := _doubt(library, excerpts, asked, answer, is_survey):
        step.warn(f"The answer of step {step.step_id} may not be in the files: {doubt}.")
    said = library.terms(f"{facts} {answer}") - terms
    used = [p for p, text in excerpts.items() if said & library.terms(text) or library.is_named(p, terms)]
    for passage in used or excerpts:
        step.cite(passage.path, passage.lines)
    if _applies_a_rule(answer, asked):
        return await _reasoned(step, excerpts, asked, _worked_out(answer))
    return _worked_out(answer)


def _texts(step: StepContext, path: str | None) -> list[str]:
    """Tables are for `query_table`, unless there is nothing else."""
    manifest = step.files.manifest
    if path is not None:
        return [path] if path in manifest else matching(path, manifest) or [step.files.find(path)]
    is_text = [name for name in manifest if format_of(name) in (None, "json") or name.lower().endswith(".txt")]
    return is_text or list(manifest)


def _files_that_mention(step: StepContext, library: Library, question: Question) -> str | None:
    """Code counts these better than a model does."""
    if not (asked := question.says(_MENTIONING)) or not (terms := library.terms(asked[2]) - {"word"}):
        return None
    found = [passage for passage in library.held if terms <= library.terms(passage.text)]
    for passage in found[:100]:
        step.cite(passage.path, passage.lines)
    paths = list(dict.fromkeys(passage.path for passage in found))
    return (str(len(paths)) if asked[1].lower() == "how many" else "\n".join(paths)) if paths else None


def _excerpts(step: StepContext, library: Library, question: Question) -> Excerpts:
    """The best passages whole. Where facts may be spread about, also the telling sentences of all like them."""
    best = find_passages(library, str(question))
    if not best or not question.says(_SPREAD):
        return {passage: _body(passage) for passage in best}
    terms = library.terms(str(question)) - library.terms(" ".join(re.findall(_GATHERS, question.english, re.I)))
    shared = set.intersection(*(library.held[p] & terms for p in best[:2])) or library.held[best[0]] & terms
    rarest = max(sorted(shared), key=lambda term: library.weight([term]), default="")
    alike = [passage for passage, held in library.held.items() if rarest in held]
    if len(alike) > _MAX_ALIKE:
        alike = [passage for passage in alike if shared <= library.held[passage]]
    if len(alike) > _MAX_ALIKE:
        step.warn(f"Step {step.step_id} read only the last {_MAX_ALIKE} of {len(alike)} passages that bear on it.")
    excerpts = {passage: _body(passage) for passage in best if passage not in alike}
    for passage in alike[-_MAX_ALIKE:]:
        sentences = _SENTENCE.split(_body(passage))
        telling = [s for s in sentences if rarest in library.terms(s) or re.search(r"\d", s)]
        excerpts[passage] = " ".join(telling if len(alike) > 3 and telling else sentences)
    return excerpts


def _without_misleading(library: Library, excerpts: Excerpts, question: Question, answer: str) -> Excerpts | None:
    """Where the answer was taken from a look-alike, such as the number of another firm than the one that is meant."""
    alike = [] if question.says(_SPREAD) else look_alikes(library, library.terms(str(question)), list(excerpts))
    said = library.terms(answer)
    holding = [passage for passage in excerpts if said <= library.held[passage]]
    if holding and all(passage in alike for passage in holding):
        return {passage: text for passage, text in excerpts.items() if passage not in alike}
    return None


def _is_unfounded(library: Library, facts: str, answer: str | None) -> bool:
    """There is no answer, or it names something that the model's own facts do not."""
    names = library.names_in(f"is {answer}")
    return answer is None or (bool(names) and not any(name <= library.terms(facts) for name in names))


def _lacks_its_kind(library: Library, excerpts: Excerpts, question: Question) -> bool:
    """Asked in which town a firm is, and shown no word of towns, a model answers with the firm."""
    if not (kind := question.says(r"where|(?:in|at|on|to|from) (?:which|what) (\w+)")):
        return False
    read = library.terms(" ".join(f"{passage.title} {text}" for passage, text in excerpts.items()))
    return not library.terms(kind[1] or "place") <= read


def _further(library: Library, facts: str, terms: set[str], seen: Excerpts) -> list[Passage]:
    """Where few passages name what the facts do, they are read even if they share no word with the question."""
    naming = list(dict.fromkeys(passage for _, passage in library.leads(facts, terms, seen)))
    return library.follow(facts, terms, seen)[:2] or (naming if len(naming) <= _MAX_NAMING else [])


def _body(passage: Passage) -> str:
    first, _, rest = passage.text.partition("\n")
    return rest.strip() if first.strip("# \r") == passage.title and rest else passage.text


async def _read(step: StepContext, excerpts: Excerpts, question: Question) -> tuple[str, str | None]:
    """The facts that the model took from them, and its answer."""
    lines = []
    for passage, text in excerpts.items():
        day = re.search(r"\d{4}-\d\d-\d\d", PurePosixPath(passage.path).name)
        label = f"{day[0]} {passage.title}" if day and day[0] not in passage.title else passage.title
        lines.append(f"[{label}] {' '.join(text.split())}")
    prompt = load_prompt(__package__, "texts").fill(notes="\n".join(lines), question=question)
    reply = (await step.model.ask(prompt, max_tokens=_MAX_TOKENS)).text
    if "Answer:" not in reply:
        return "", labelled(f"Answer: {reply.removeprefix('Facts:')}", "Answer")
    return labelled(reply, "Facts") or "", labelled(reply, "Answer")


def _doubt(library: Library, excerpts: Excerpts, question: Question, answer: str, is_survey: bool) -> str | None:
    read = " ".join(f"{passage.path} {passage.title} {text}" for passage, text in excerpts.items())
    held, asked = library.terms(read), library.terms(question.prose) - library.terms(_ORDERS)
    said = library.terms(re.sub(r"=.*", "", answer)) - asked - {"yes"}
    is_count = question.says("how (?:many|often)") and answer.isdecimal() and len(answer) < 3
    if 2 * len(said & held) < len(said) and not is_count:
        return f"the passages that it read do not hold {answer[:80]!r}"
    if is_survey:
        return None
    if question.says(_GATHERS) and len(excerpts) > 3:
        figures = [text for text in excerpts.values() if re.search(r"\d", text)]
        unused = [text for text in figures if not set(re.findall(NUMBER, text)) & set(re.findall(NUMBER, answer))]
        if re.search(r"\d", answer) and unused and not (is_count and int(answer) == len(excerpts)):
            return f"it does not use {unused[0][:80]!r}"
        return None
    lacking = asked - held
    if 2 * len(lacking) > len(asked) or (len(asked) <= 4 and any(map(library.has, lacking))):
        words = [word for word in re.findall(r"\w+", question.prose) if library.terms(word) & lacking]
        return f"the passages that it read do not mention {', '.join(map(repr, words[:3]))}"
    return None


def _applies_a_rule(answer: str, question: Question) -> bool:
    """It multiplies, and the question brings a quantity of its own."""
    return bool(re.search(r"[\d)] ?[*x\u00d7] ?[$€£(\d]", answer) and re.search(NUMBER, question.prose))


async def _reasoned(step: StepContext, excerpts: Excerpts, question: Question, at_a_glance: str) -> str:
    """A word problem is done better step by step than in the few words that suit a fact, if the steps are steady."""
    try:
        again = await solver_for(step, question.english, "\n".join(excerpts.values())).solve("cot", _WORKINGS)
    except PlanloopError as error:
        if error.code != "no_answer":
            raise
        step.warn(f"The answer of step {step.step_id} is unconfirmed: working it out again came to no end.")
        return at_a_glance
    taken, other = (again.answer, at_a_glance) if again.votes == _WORKINGS else (at_a_glance, again.answer)
    if not set(numbers_in(taken)) & set(numbers_in(other)):
        step.warn(f"Two methods disagree in step {step.step_id}: the other gives {other[:100]!r}.")
    return taken


def _worked_out(answer: str) -> str:
    """A calculation is done by code. A date, a range or a telephone number is none."""
    calculation = answer.partition("=")[0].strip()
    value = evaluate(calculation) if re.search(r"[\d)] [-+*/] [$€£(\d]", calculation) else None
    return answer if value is None or (value < 0 and "+" not in calculation) else number_text(value)
