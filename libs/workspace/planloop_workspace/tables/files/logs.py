"""The lines of a log, split into fields."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

Entry = dict[str, str]

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_CLOCK = r"(?P<clock>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)?(?P<half> ?[AP]M\b)?"
_ZONE = r"(?:Z| UTC| ?[-+]\d\d:?\d\d\b)?"
_TIMES = [
    re.compile(rf"(?:\b(?:time|ts|timestamp)=)?[\[\"]?{spelling}[\]\"]?")
    for spelling in (
        rf"(?P<date>\d{{4}}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}})(?:T|,? +){_CLOCK}{_ZONE}",
        rf"(?P<day>\d\d)[-/]{_MONTH}[-/](?P<year>\d{{4}})[: ]{_CLOCK}{_ZONE}",
        rf"(?:[A-Z][a-z]{{2}} )?{_MONTH} +(?P<day>\d\d?) {_CLOCK}(?: (?P<year>\d{{4}})\b)?",
        rf"\b(?P<short>\d\d?[-/.]\d\d?[-/.]\d\d),? +{_CLOCK}{_ZONE}",
        rf"\b(?P<year>20\d\d)(?P<number>[01]\d)(?P<day>[0-3]\d)[-T ]{_CLOCK}{_ZONE}",
    )
]
_LEVELS = "TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|SEVERE|CRIT(?:ICAL)?|FATAL"
_LEVEL = re.compile(rf"\[ *((?i:{_LEVELS})) *\]|(?<![\w=])({_LEVELS})\b:?")
_LEADING_LEVEL = re.compile(rf"({_LEVELS}|INFORMATION|VERBOSE)\b:?", re.IGNORECASE)
_COMPONENT = re.compile(
    r"(?:(?P<host>[\w.-]+) (?=[\w./-]+\[\d+\]:))?"
    r"(?:[\[(](?P<bracketed>[\w./ -]+)[\])]:?|(?P<named>[a-z][\w./-]*)(?:\[\d+\])?(?::| +[-|])(?= ))"
)
_ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}"
_CLIENT = re.compile(r"(?P<ip>\S+) \S+ (?P<user>\S+) +(?=\")")
_REQUEST = re.compile(
    r'"?\b(?P<method>GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS) (?P<path>(?:/|http)[^\s?"]*)(?:\?(?P<query>[^\s"]*))?'
    r'(?: HTTP/[\d.]+)?"?(?:[ >-]+(?P<status>[1-5]\d\d)\b(?: (?P<bytes>\d+|-)(?!\S))?)?'
    r'(?: "(?P<referrer>[^"]*)" "(?P<agent>[^"]*)")?'
)
_PAIR = re.compile(r'(?<![\w?&])([A-Za-z_][\w.-]{0,39})=(?:"([^"]*)"|([^\s,;)]*))')
_NUMBER = re.compile(r"[$#]?(-?\d+(?:\.\d+)?)(ms|s|[kKMG]?B|%)?")
_LINKING = re.compile(r"a|an|the|after|as|at|by|for|from|in|is|of|on|to|was|with|")
_LOGIN = re.compile(r"password|publickey|log(?:ged )?(?:in|out)|authenticat", re.IGNORECASE)
_MARKS = " \t-|:"
_TIME_WITHIN = 90
_VARIED = (3, 5)
"""How many values make a field: after a word that can name it, and after one that cannot."""
_STUDIED_ENTRIES = 5000
_MAX_FIELDS = 24


class _Style(NamedTuple):
    year_first: bool
    """Whether 24/06/09 is in 2024."""
    leading_level: bool
    """Whether the first word after the time is the level, in any case. Elsewhere `Error` may start a sentence."""


def is_log(text: str) -> bool:
    """Whether most lines carry a time that is not a cell of a table."""
    lines = [line for line in text[:20_000].splitlines() if line[:1].strip()]
    timed = [line for line in lines if (time := _time_in(line)) and line[time.end() : time.end() + 1] == " "]
    return len(timed) > len(lines) / 2 and bool({*lines[:1]} & {*timed} or "," not in lines[0])


def read_log(text: str, name: str) -> tuple[list[str], list[tuple[int, Entry]], list[str]]:
    """The fields, each entry after its line's number, and remarks. A line with no time, as in a trace, is no entry."""
    lines = [(number, line, _time_in(line)) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    timed = [line for line in lines if line[2]]
    times = [time for _, _, time in timed if time]
    style = _Style(
        year_first=_is_year_first([time["short"] for time in times if "short" in time.groupdict()]),
        leading_level=sum(bool(_LEADING_LEVEL.match(_rest(time))) for time in times) > 0.7 * len(times),
    )
    entries = [(number, *_entry(line, time, style)) for number, line, time in timed or lines]
    slots = _varied_slots([words for _, _, words in entries[:_STUDIED_ENTRIES]])
    for _, entry, words in entries:
        for field, value in _values_among(words, slots):
            entry.setdefault(field, value)
    counts = Counter(field for _, entry, _ in entries for field, value in entry.items() if value)
    common = {field for field, _ in counts.most_common(_MAX_FIELDS)} | {"message"}
    remarks = []
    if timed and timed[0][2] and timed[0][2].groupdict().get("year", "") is None:
        remarks.append(f"{name} gives no year, so its times are put in this one.")
    if style.year_first:
        remarks.append(f"{name} has years of two digits; its dates are read as year, month and day.")
    return [field for field in counts if field in common], [(n, entry) for n, entry, _ in entries], remarks


def _time_in(line: str) -> re.Match[str] | None:
    return next(filter(None, (spelling.search(line, 0, _TIME_WITHIN) for spelling in _TIMES)), None)


def _rest(time: re.Match[str]) -> str:
    """Its line without it."""
    return f"{time.string[: time.start()].rstrip()} {time.string[time.end() :].lstrip(', ')}".strip(_MARKS)


def _is_year_first(dates: list[str]) -> bool:
    """Of the orders in which all are dates, a log's is the one that spans the least time, and then the most recent."""
    numbers = [list(map(int, re.split("[-/.]", each))) for each in set(dates)]
    ranks = {}
    for order in ("ymd", "dmy", "mdy") if dates else ():
        with suppress(ValueError):
            days = [date(2000 + n[order.index("y")], n[order.index("m")], n[order.index("d")]) for n in numbers]
            ranks[order] = (max(days).year > date.today().year, (max(days) - min(days)).days // 360, -max(days).year)
    return min(ranks, key=lambda order: (ranks[order], order == "ymd"), default="") == "ymd"


def _entry(line: str, time: re.Match[str] | None, style: _Style) -> tuple[Entry, list[str]]:
    """The fields that their form gives away, and the words that are left."""
    entry: Entry = {}
    if time:
        entry["time"], line = _moment(time.groupdict(), style), _rest(time)
    if level := (style.leading_level and _LEADING_LEVEL.match(line)) or _LEVEL.search(line, 0, 70):
        entry["level"] = next(filter(None, level.groups())).upper()
        line = " - ".join(filter(None, (line[: level.start()].strip(_MARKS), line[level.end() :].strip(_MARKS))))
    if component := _COMPONENT.match(line):
        entry |= {"host": component["host"] or "", "component": component["bracketed"] or component["named"]}
        line = line[component.end() :].strip(_MARKS)
    message, is_prose = line, True
    if request := _REQUEST.search(line):
        client = _CLIENT.match(line)
        found = (client.groupdict() if client else {}) | request.groupdict()
        entry |= {field: value for field, value in found.items() if value and value != "-"}
        line = f"{line[client.end() if client else 0 : request.start()]} {line[request.end() :]}"
        is_prose = not client
    for key, quoted, bare in _PAIR.findall(line):
        field, value = _measured(re.sub(r"\W", "_", key.lower()), quoted or bare)
        entry.setdefault(field, value)
    line = _PAIR.sub("", line)
    if is_prose and line.strip(_MARKS):
        entry.setdefault("message", message)
    return entry, [word.strip("\"'()[],.:;") for word in re.sub(r"(?<=\d) (?=ms\b)", "", line).split()]


def _moment(parts: dict[str, str], style: _Style) -> str:
    """As the log's own clock shows it, whatever its offset."""
    hour, minute, second, *_ = f"{parts['clock']}:00".split(":")
    clock = f"{hour:0>2}:{minute}:{second}{parts['half'] or ''}"
    if day := parts.get("date") or parts.get("short"):
        return f"{'20' * ('short' in parts and style.year_first)}{day} {clock}"
    month = int(parts.get("number") or _MONTHS.index(parts["month"]) + 1)
    return f"{parts['year'] or date.today().year}-{month:02}-{parts['day']:0>2} {clock}"


def _measured(field: str, value: str) -> tuple[str, str]:
    """The unit moves from the value to the field's name."""
    if (number := _NUMBER.fullmatch(value)) and number[2] not in (None, "%"):
        return f"{field.removesuffix(f'_{number[2]}')}_{number[2].lower()}", number[1]
    return field, value


def _in_context(words: list[str]) -> Iterator[tuple[str, str, str]]:
    around = ["", *(word.lower() if word.isalpha() else "#" for word in words), ""]
    return zip(around, words, around[2:], strict=False)


def _varied_slots(messages: list[list[str]]) -> set[tuple[str, str]]:
    """The pairs of words between which many different words stand, as in `for ann from` and `for bob from`."""
    between: dict[tuple[str, str], set[str]] = defaultdict(set)
    for words in messages:
        for before, word, after in _in_context(words):
            if before.isalpha():
                between[before, after].add(word)
    return {slot for slot, words in between.items() if len(words) >= _VARIED[bool(_LINKING.fullmatch(slot[0]))]}


def _values_among(words: list[str], slots: set[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each is named for its form, or after the word beside it."""
    for before, word, after in _in_context(words):
        label = "" if before == "#" or _LINKING.fullmatch(before) else before
        if address := re.match(rf"{_ADDRESS}\b", word):
            yield "ip", address[0]
        elif number := _NUMBER.fullmatch(word):
            unit = "" if after == "#" or _LINKING.fullmatch(after) else after
            name = "duration" if number[2] in ("ms", "s") else label or unit or "number"
            yield _measured(name, word if number[2] else number[1])
        elif (before == "user" and not _LINKING.fullmatch(word)) or (before, after) in slots:
            is_user = before in ("for", "by", "as") and _LOGIN.search(" ".join(words))
            yield label or ("user" if is_user else "path" if word.startswith("/") else "name"), word
