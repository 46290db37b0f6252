"""A known plan, carried over to a goal that differs only in its values, where code can tell that this is safe."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from pydantic import JsonValue

from planloop_contracts.plan import MERGE, Plan, Step, parse_plan
from planloop_contracts.references import escape, parse
from planloop_contracts.values import Value, as_whole, split_values
from planloop_contracts.words import words_in
from planloop_runtime.footing import texts_in

_TEXT_FIELDS = ("args", "objective", "title", "for_each", "check")
_COUNTING = re.compile(r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten)\b", re.I)
_STEM_LENGTH = 4


def changed_values(old_goal: str, new_goal: str) -> dict[Value, str] | None:
    """None if more than values differ, or if one value became two."""
    (old_frame, old), (new_frame, new) = split_values(old_goal), split_values(new_goal)
    if old_frame != new_frame or [value.kind for value in old] != [value.kind for value in new]:
        return None
    pairs = {(before, after.text) for before, after in zip(old, new, strict=True)}
    if not len(pairs) == len({before.text for before, _ in pairs}) == len({after for _, after in pairs}):
        return None
    return {before: after for before, after in pairs if before.text != after}


def adapt(plan: Plan, old_goal: str, new_goal: str, changes: Mapping[Value, str], paths: list[str]) -> Plan | None:
    """`paths` are the files that the plan reads or writes."""
    quoted = escape(old_goal)
    for value, new in changes.items():
        if value.kind == "file":
            is_safe = PurePosixPath(value.text).suffix == PurePosixPath(new).suffix
        else:
            is_safe = all(_takes_values(step, value, old_goal, paths) for step in plan.all_steps)
        if not is_safe or _has_trace(plan, value, changes, quoted, new_goal):
            return None
    replacements = {value.text: escape(new) for value, new in changes.items()}

    def rewrite(value: JsonValue) -> JsonValue:
        if isinstance(value, list):
            return [rewrite(inner) for inner in value]
        if isinstance(value, dict):
            return {name: rewrite(inner) for name, inner in value.items()}
        if not isinstance(value, str):
            return value
        return escape(new_goal).join(_replace(piece, replacements) for piece in value.split(quoted))

    written = plan.as_written()
    for step in (*written["steps"], written.get(MERGE, {})):
        step.update({field: rewrite(step[field]) for field in _TEXT_FIELDS if field in step})
    adapted = parse_plan(written)
    texts = [text for step in adapted.all_steps for text in texts_in([step.args, step.objective, step.for_each])]
    return adapted if all(any(new in text for text in texts) for new in replacements.values()) else None


def _replace(text: str, replacements: Mapping[str, str]) -> str:
    """In one pass, so that two values can swap. References stay as they are."""
    pattern = re.compile("|".join(map(as_whole, sorted(replacements, key=len, reverse=True))))
    return "".join(
        pattern.sub(lambda found: replacements[found[0]], escape(part)) if isinstance(part, str) else str(part)
        for part in parse(text)
    )


def _literal(text: str) -> str:
    return " ".join(part for part in parse(text) if isinstance(part, str))


def _takes_values(step: Step, value: Value, goal: str, paths: list[str]) -> bool:
    """Whether nothing in the step can have been derived from the value, as 3 is from March, or 0.18 from 18%."""
    if "code" in step.args or step.tool == "sql":
        return False
    if _holds_a_number(step.args):
        return False
    own_words = set(words_in(goal))
    for text in texts_in([step.args, step.objective, step.for_each]):
        if escape(goal) in text:
            rest = _literal(text.replace(escape(goal), " "))
            for known in [*paths, *(each.text for each in split_values(goal)[1])]:
                rest = re.sub(as_whole(known), " ", rest)
            has_other_values = any(other.kind in ("name", "number") for other in split_values(rest)[1])
            if has_other_values or (value.kind == "number" and _COUNTING.search(rest)):
                return False
        elif text not in paths and not set(words_in(_literal(text))) <= own_words:
            return False
    return True


def _holds_a_number(value: JsonValue) -> bool:
    if isinstance(value, list | dict):
        return any(map(_holds_a_number, value.values() if isinstance(value, dict) else value))
    return type(value) in (int, float)


def _has_trace(plan: Plan, value: Value, changes: Mapping[Value, str], quoted: str, new_goal: str) -> bool:
    """Whether the value would stay in the plan in another spelling, or stands more often than the goal has it."""
    stem = PurePosixPath(value.text).stem if value.kind == "file" else value.text
    trace = (stem if value.kind == "number" else stem[:_STEM_LENGTH]).casefold()
    times = len(re.findall(as_whole(value.text), quoted))
    unchanged_goal = _replace(escape(new_goal), dict.fromkeys(changes.values(), " ")).casefold()
    for piece in _own_texts(plan, quoted):
        if value.kind != "file" and len(re.findall(as_whole(value.text), piece)) > times:
            return True
        rest = _literal(_replace(piece, {each.text: " " for each in changes})).casefold()
        if trace in rest and not (value.kind == "file" and trace in unchanged_goal):
            return True
    return False


def _own_texts(plan: Plan, quoted: str) -> Iterator[str]:
    for step in plan.all_steps:
        check = step.check.model_dump(mode="json", exclude_none=True) if step.check else None
        for text in texts_in([step.args, step.objective, step.for_each, check]):
            yield from text.split(quoted)
