"""Which rules belong to a request. A small model applies whatever it is shown, so it is shown no others.

Likeness makes a shortlist, and cannot decide: a question on the same table is often nearer to a rule than one that
means its term in other words. So the model picks from the shortlist.
"""

from collections.abc import Callable, Collection, Sequence

from planloop_contracts.guidance import MAX_RULE
from planloop_contracts.phrases import clipped
from planloop_contracts.schemas import object_of
from planloop_contracts.words import share_of, terms_in, words_in
from planloop_memory.meaning import cosines, fused
from planloop_memory.rules.markdown import Rule
from planloop_runtime.inference.checked import NoSoundReply, Try, ask_checked
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_runtime.settings import Settings

_SHORTLIST, _LONG_SHORTLIST = 6, 30
_OPENING_WORDS = 3
_JUDGED_RULE, _JUDGED_REQUEST = 240, 600
_BYTES_OF_A_SMALL_WORD = 3
_FROM_THE_DEFINITION = 1 / 3
_KEPT_CHOICES = 256
_choices: dict[tuple[object, ...], list[Rule]] = {}
"""Each item of a `for_each` would ask the same again."""


async def choose_rules(
    request: str,
    rules: Sequence[Rule],
    model: Model,
    settings: Settings,
    warn: Callable[[str], None],
    goals: Collection[str] = (),
    likely: Collection[str] = (),
) -> list[str]:
    """A correction of one of the `goals` holds unasked, and the `likely` rules are sure of a place on the shortlist."""
    chosen = [rule for rule in rules if rule.always or (rule.goal and rule.goal in (request.strip(), *goals))]
    if others := [rule for rule in rules if rule not in chosen]:
        request = clipped(" ".join(request.split()), _JUDGED_REQUEST)
        most = _SHORTLIST if model.profile.terse else _LONG_SHORTLIST
        try:
            chosen += await _picked(request, await shortlist(request, others, most, settings, likely), model)
        except NoSoundReply:
            warn("The model could not tell which house rules apply, so check the answer against them.")
    return [clipped(rule.text, MAX_RULE) for rule in rules if rule in chosen]


async def shortlist(
    request: str, rules: Sequence[Rule], most: int, settings: Settings, likely: Collection[str] = ()
) -> list[Rule]:
    """The nearest by meaning and by words, in their own order. A few rules need no ranking, and no search model."""
    if len(rules) <= most:
        return list(rules)
    texts = [f"{rule.goal} {rule.text}".strip() for rule in rules]
    scores = [share_of(request, text) for text in texts]
    # A rule mostly opens with its subject, which the details after it would drown.
    openings = [rule.goal or " ".join(rule.text.split()[:_OPENING_WORDS]) for rule in rules]
    if rows := await cosines([request], [*texts, *openings], settings):
        scores = [fused(rows[0][n], words) + rows[0][len(rules) + n] for n, words in enumerate(scores)]
    best = sorted(range(len(rules)), key=lambda n: (rules[n].text not in likely, -scores[n]))[:most]
    return [rules[n] for n in sorted(best)]


async def _picked(request: str, rules: list[Rule], model: Model) -> list[Rule]:
    listed = "\n".join(f"{number}. {_as_judged(rule)}" for number, rule in enumerate(rules, 1))
    prompt = load_prompt(__package__, "pick_rules").fill(rules=listed, request=request)
    numbers = {"type": "array", "items": {"enum": [*range(1, len(rules) + 1)]}, "maxItems": len(rules)}
    schema = object_of(about={"type": "string", "maxLength": 80}, rules=numbers)

    async def ask(attempt: Try) -> list[Rule]:
        reply = await attempt.model.ask_json(prompt, schema, role="judge", max_tokens=150, **attempt.options)
        assert isinstance(reply, dict) and isinstance(reply["rules"], list)
        return [rule for number, rule in enumerate(rules, 1) if number in reply["rules"]]

    checks = model.profile.has("rule_check")
    if (key := (model.name, prompt.version, checks, request, *rules)) not in _choices:
        picked = (await ask_checked(model, ask, tries=2)).value
        nearest = max(rules, key=lambda rule: share_of(request, rule.text))
        shared = terms_in(request) & terms_in(nearest.text)
        if checks and not picked and any(len(term.encode()) > _BYTES_OF_A_SMALL_WORD for term in shared):
            # A small model may restate a rule and still not give its number, above all where there is just one.
            picked = [nearest]
        _choices[key] = [rule for rule in picked if not checks or await _belongs(rule, request, model)]
        if len(_choices) > _KEPT_CHOICES:
            del _choices[next(iter(_choices))]
    return _choices[key]


async def _belongs(rule: Rule, request: str, model: Model) -> bool:
    """Given a list, a small model tends to pick its nearest item even where none fits."""
    prompt = load_prompt(__package__, "rule_belongs").fill(rule=_as_judged(rule), request=request)
    if await model.choose(prompt, ("yes", "no")) == "no":
        return False
    return bool(rule.goal) or not await _has_only_a_part(rule, request, model)


async def _has_only_a_part(rule: Rule, request: str, model: Model) -> bool:
    """Whether the request has a thing from a definition, and not the term: one city, and not the region of three.

    A small model says yes to both. But it can point to the words that it took for the term, and code can place them.
    """
    prompt = load_prompt(__package__, "rule_words").fill(rule=_as_judged(rule), request=request)
    term, _, taken = (await model.ask(prompt, role="judge", max_tokens=20)).text.partition("|")
    if not taken.strip() or share_of(term, request) == 1:
        return False
    definition = " ".join(word for word in words_in(rule.text) if not share_of(word, term))
    return share_of(taken, definition) > _FROM_THE_DEFINITION or share_of(taken, term) == 1


def _as_judged(rule: Rule) -> str:
    occasion = rule.goal and f'For "{clipped(" ".join(rule.goal.split()), _JUDGED_RULE // 2)}": '
    return occasion + clipped(rule.text, _JUDGED_RULE)
