"""Finds the passages of the workspace's text files that best match a query, and those that they lead to."""

from planloop_executor.tools.texts.library import Library, Passage, open_library
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_MATCHES = 3
_LEADS = 2
_SHARE_OF_BEST_SCORE = 0.5


@tool(effects="none", uses_files=True)
async def search(step: StepContext, query: str) -> str:
    """Finds the passages of the workspace's text files that best match a query."""
    found = find_passages(await open_library(step), query)
    for passage in found:
        step.cite(passage.path, passage.lines)
    shown = "\n\n".join(f"{passage.path}, {passage.lines}:\n{passage.text}" for passage in found)
    return shown or f'No text file in the workspace mentions "{query[:200]}".'


def find_passages(library: Library, query: str) -> list[Passage]:
    """The best matches, and then what they lead to."""
    terms = library.terms(query)
    scores = library.ranked(terms)
    if not (ranked := about_its_names(library, query, list(scores))):
        return []
    chosen = [ranked[0]]
    while len(chosen) < _MATCHES and (others := [passage for passage in ranked if passage not in chosen]):
        # A passage that adds a term is worth more than one that repeats the others.
        unmet = terms.difference(*(library.held[passage] for passage in chosen))
        gains = {
            p: scores[p] * (1 + 2 * library.weight(unmet & library.held[p]) / library.weight(terms)) for p in others
        }
        best = max(others, key=gains.__getitem__)
        if gains[best] < _SHARE_OF_BEST_SCORE * scores[chosen[0]] and not library.is_named(best, terms):
            break
        chosen.append(best)
    starts = [passage for passage in chosen if library.is_named(passage, terms)] or chosen[:1]
    return [*chosen, *library.follow("\n".join(passage.text for passage in starts), terms, chosen)[:_LEADS]]


def look_alikes(library: Library, terms: set[str], passages: list[Passage]) -> list[Passage]:
    """Those that fit the query just as the first passage's lead does, but are on someone or something else."""
    first, *others = passages
    wanted = terms - library.held[first]
    leads = [(name, p) for name, p in library.leads(first.text, terms, [first]) if p in others]
    if not (useful := [(name, p) for name, p in leads if wanted & library.held[p]]):
        return []
    name, lead = max(useful, key=lambda pair: library.weight(pair[0]))
    as_likely = [p for other, p in leads if library.weight(other) >= library.weight(name) or library.is_named(p, other)]
    alike = (p for p in others if library.held[p] & terms == library.held[lead] & terms)
    return [p for p in alike if p not in as_likely and not library.is_named(p, terms)]


def about_its_names(library: Library, query: str, passages: list[Passage]) -> list[Passage]:
    """Leaves out passages on other subjects, from which a model would take the right kind of fact."""
    names = [known for name in library.names_in(query) if (known := set(filter(library.has, name)))]
    rarest = {max(sorted(name), key=lambda term: library.weight([term])) for name in names}
    return [passage for passage in passages if rarest & library.held[passage]] if rarest else passages
