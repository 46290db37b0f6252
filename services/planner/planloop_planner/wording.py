"""What a goal's words settle without a model: which files it names, and whether it asks for one to be written."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from planloop_contracts.files import composed
from planloop_contracts.words import plain_words

_SUFFIXES = (
    "md|txt|csv|tsv|jsonl?|ya?ml|toml|ini|cfg|conf|log|xlsx?|ods|parquet|html?|xml|py|sh|sql|rst"
    "|png|jpe?g|svg|pdf|docx|ndjson"
)
CHART_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
# These few go by stems that many languages share.
CHART = re.compile(r"\b(?:charts?|plot|graph(?:ique)?s?|gr[aá]fi\w+|\w*diagram\w*|histogram\w*|wykres)\b", re.I)
TIDIES = re.compile(
    r"\b(?:clean|tidy|sort(?!\s+of)|alphabet|alfab[eé]t|de-?dup|du[pb]l|doublon|doppel|repeat|(?:lower|upper|title).?case"
    r"|capital|trim|invalid|normali[sz]|bereinig|limpi|nettoy|puli|ordena|trie)",
    re.I,
)
SORTING = r"\bsort(?:ed)?\b(?! of)|\balphabetical|\bA to Z\b"
_SAVES_ABROAD = re.compile(r"\b(?:speicher|guard[ae]|enregistr|sauvegard|salv[ae]|zapisz|opslaan|сохран)|保存", re.I)
PROSE = re.compile(
    r"\b(?:sentences?|a (?:\w+ )?(?:note|e-?mail|letter)|summar\w+|paragraph|report|explain)\b(?!\.\w)", re.I
)
CODE = re.compile(r"\bdef \w+\(.*|```.*", re.S)
_FILE_NAME = re.compile(rf"(?<![\w./:@*-])(?:\./)?(\w[\w./-]*\.(?:{_SUFFIXES}))(?![a-z0-9_/]|\.\w)", re.I)
# A verb is an order where it opens a clause, unlike the one in "how much will she save?".
_ORDER = (
    r"(?:^|[.?!:;,\n]\s*|\s-\s|\w\.\w{2,4}\s+"
    r"|\b(?:and|then|please|you|also|just|now|(?:you|I want|I need|like) to|let's)\s+)"
)
_SAVES = re.compile(
    rf"{_ORDER}(?:save|store|export)\s+(?![$€£\d]|for |up |money|time)|\b(?:saved|stored|written) (?:as|to|in)\b", re.I
)
_MAKES = re.compile(
    rf"{_ORDER}(?:write|create|make|put|produce|generate|draft|prepare|output|record|jot|note|copy|convert|draw|plot"
    r"|build|dump|compose|extract|combine|merge|turn|need|want)\b|\bI(?: need| want|'d like| would like)\b",
    re.I,
)
_EDITS = re.compile(
    rf"{_ORDER}(?:fix|correct|edit|update|replace|append|add(?! up)|insert|remove|delete|sort|rewrite|change|clean"
    r"|tidy|dedup\w*|reformat|overwrite|set|mark)\b|\bin[ -]place\b",
    re.I,
)
_EDITS_IN_PLACE = re.compile(
    rf"{_ORDER}(?:fix|correct|edit|update|replace|append|insert|remove|change|mark|add(?! up)\b.*\bto)\b", re.I
)
_FORBIDS = re.compile(
    r"(?:\b(?:not|never|without|no need to)|n't) (?:sav\w+|(?:writ|creat)\w+ (?:\w+ ){0,3}(?:files?|anything))\b", re.I
)
_ANY_FILE = re.compile(r"\b(?:a|an|new)\s+(?:[\w.]+\s+){0,2}(?:file|csv|document)\b", re.I)
_QUOTE = r"\s*[`'\"\u201c\u2018]?(?:\./)?$"
_DESTINATION = re.compile(rf"(?:\b(?:to|into|as|called|named)(?: (?:the|a|new|file))*|->|→):?{_QUOTE}", re.I)
_SOURCE = re.compile(
    rf"\b(?:from|of|read|open|using|summari[sz]e|translate|compare|does)(?: the)?(?: file)?{_QUOTE}", re.I
)
_INSIDE = re.compile(rf"\bin(?: the)?(?: file)?{_QUOTE}", re.I)
_QUESTION = re.compile(r"[?\uff1f]|^\s*(?:wh(?:at|ich|o|en|ere|y)|how|find|look up|tell me|remind me)\b", re.I)
_WH_OPENING = re.compile(r"^\s*(?:wh(?:at|ich|o|en|ere|y)|how|is|are|does|did)\b", re.I)
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """the and for are was were what which who whom whose when where why how many much does did has have had with
        from that this these those our your their his her its can could would should will you please tell give show
        find about into according any all not there they them than then get got note notes file files say says""",
    )
)


@dataclass(frozen=True)
class Wording:
    named: list[str]
    """The workspace's files that it names as material."""
    targets: list[str]
    """The files that it names to be written."""
    missing: list[str]
    """Named as material, but not there."""
    may_write: bool
    must_write: bool
    forbids_writing: bool
    edits: bool
    asks: bool


def read_goal(goal: str, paths: Collection[str]) -> Wording:
    goal = without_urls(CODE.sub("", composed(goal)))
    saves, edits = bool(_SAVES.search(goal) or _SAVES_ABROAD.search(goal)), bool(_EDITS.search(goal))
    makes = saves or bool(_MAKES.search(goal))
    named: list[str] = []
    targets: list[str] = []
    missing: list[str] = []
    certain = False
    for name, start in _mentions(goal, paths):
        before = goal[max(0, start - 200) : start]
        sentence = re.split(r"[.?!]\s", before)[-1]
        destination = bool(_DESTINATION.search(before)) and not re.search(
            r"\b(?:according|compared?)\b", sentence, re.I
        )
        if name in paths:
            is_picture = name.lower().endswith(CHART_SUFFIXES) and bool(CHART.search(goal)) and not name.endswith("pdf")
            replaced = is_picture or (destination and (saves or bool(_MAKES.search(sentence))))
            replaced |= bool(_SAVES_ABROAD.search(re.split(r"\.\w{2,4}\b", sentence)[-1]))
            (targets if replaced else named).append(name)
            certain |= replaced
        elif _SOURCE.search(before) or (_INSIDE.search(before) and _WH_OPENING.match(sentence) and not makes):
            missing.append(name)
        else:
            targets.append(name)
            # In any language, a new file's name in a sentence that is no question is a file to write.
            certain |= makes or destination or not re.match(r"(?:[^.?!]|\.\w)*\?", goal[start:])
    edits = edits and bool(paths) and not targets
    is_one_text = len(set(named)) == 1 and named[0].lower().endswith((".md", ".txt"))
    is_in_place = (is_one_text and _EDITS_IN_PLACE.search(goal)) or re.search(r"\bin[ -]place\b|\boverwrit", goal)
    if edits and len(set(named)) == 1 and is_in_place and not re.search(r"\?|\b(?:show|print|tell)\b", goal):
        targets, certain = ([], False) if _ANY_FILE.search(goal) or _FORBIDS.search(goal) else (named, True)
    must_write = certain or ((makes or edits) and bool(_ANY_FILE.search(goal))) or (saves and not goal.endswith("?"))
    draws = bool(CHART.search(goal)) and not _QUESTION.search(goal) and bool(paths)
    forbids = bool(_FORBIDS.search(goal)) and not certain
    return Wording(
        named=list(dict.fromkeys(named)),
        targets=list(dict.fromkeys(targets)),
        missing=missing,
        may_write=(must_write or makes or draws or edits or bool(targets)) and not forbids,
        must_write=must_write and not forbids,
        forbids_writing=forbids,
        edits=edits,
        asks=bool(_QUESTION.search(goal)),
    )


def without_urls(text: str) -> str:
    return re.sub(r"\b(?:https?://|www\.)\S*[^\s.,;:?!]", "URL", text)


def _mentions(goal: str, paths: Collection[str]) -> list[tuple[str, int]]:
    """Each file name with its place, spelled as the workspace spells it if it is there."""
    spellings = {composed(path).lower(): path for path in paths}
    spellings = {spelling.rpartition("/")[2]: path for spelling, path in spellings.items()} | spellings
    rest = goal.lower()
    found = []
    for spelling in sorted((known for known in spellings if known in rest), key=len, reverse=True):
        for match in re.finditer(rf"(?<![\w-])(?<!\w[./]){re.escape(spelling)}(?![\w/-]|\.\w)", rest):
            found.append((spellings[spelling], match.start()))
            rest = rest[: match.start()] + " " * len(spelling) + rest[match.end() :]
    found += [(match[1], match.start()) for match in _FILE_NAME.finditer(goal) if rest[match.start(1) :][:1].strip()]
    return sorted(found, key=lambda mention: mention[1])


def key_words(text: str) -> set[str]:
    """The words that carry meaning, cut short so that their endings do not matter."""
    words = [word for word in plain_words(text, unspaced=3) if len(word) > 2]
    return {re.sub(r"(?<=...)(?:e?s|ed|ing|e)$", "", word)[:6] for word in words if word not in _COMMON}
