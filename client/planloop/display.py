"""How terminals and pages alike show things."""

import re
from typing import TYPE_CHECKING

from pydantic import JsonValue

from planloop_contracts.phrases import listed, shortened
from planloop_contracts.plan import NOT_BLANK, Step
from planloop_contracts.task import Deliverable, Evidence, Status, TaskSummary
from planloop_contracts.wording import SHORTFALLS, Wording

if TYPE_CHECKING:
    from planloop_contracts.conversations import Turn
    from planloop_contracts.memory import Memory
    from planloop_contracts.triggers import Run, Schedule, Watch

_FILES_NAMED = 5
_CONTROLS = re.compile("\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Spells out the characters that a terminal or a browser would obey instead of showing."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def one_line(text: str, width: int = 100) -> str:
    return shortened(plain(" ".join(text[: width * 4].split())), width)


def duration(seconds: float) -> str:
    if 0 < seconds < 0.1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def step_options(step: Step, wording: Wording, generated: bool = False) -> dict[str, JsonValue]:
    """Of a generated plan, without the checks and the ordering that the planner gives its steps."""
    left_out = {"id", "tool", "args", "title", "expected_seconds", "asked"}
    if generated:
        left_out |= {"needs", "on_error", "retries", "priority", "timeout"}
    if step.check == NOT_BLANK or (generated and not (step.check and step.check.command)):
        left_out.add("check")
    options = step.model_dump(mode="json", exclude_defaults=True, exclude=left_out)
    return options | {name: wording.text(options[name]) for name in ("objective", "for_each") if name in options}


def status_word(task: "TaskSummary | Turn") -> str:
    """Its status, unless it completed short of its goal."""
    return SHORTFALLS.get(task.outcome or "", task.status) if task.status == Status.COMPLETED else task.status


def deliverable_text(wanted: Deliverable) -> str:
    return f"{'tell you' if wanted.kind == 'tell' else wanted.kind}: {wanted.what}"


def guidance_lines(evidence: Evidence) -> list[str]:
    return [*(f"Rule: {rule}" for rule in evidence.rules), *(f"Skill: {skill}" for skill in evidence.skills)]


def evidence_summary(evidence: Evidence) -> str:
    """Without its query and its quotation."""
    files = listed(evidence.files, _FILES_NAMED)
    parts = [" ".join(filter(None, [files, evidence.place and f"({evidence.place})"]))]
    counts = [f"{count:,}" for count in (evidence.rows_used, evidence.rows_total) if count is not None]
    rows = f"{' of '.join(counts)} {'row' if counts[-1] == '1' else 'rows'}" if counts else ""
    conditions = f"where {' and '.join(evidence.conditions)}" if evidence.conditions else ""
    parts.append(f"{rows} {conditions}".strip())
    if evidence.agreed and (evidence.candidates or 0) > 1:
        parts.append(f"{evidence.agreed} of {evidence.candidates} candidates agreed")
    return "; ".join(filter(None, [*parts, *(note.removesuffix(".") for note in evidence.notes)]))


def standing(memory: "Memory") -> str:
    helped = sum(memory.outcomes.values())
    record = f"{helped} of {len(memory.outcomes)}" if memory.outcomes else "-"
    return "rated bad" if memory.withdrawn else "retired" if memory.retired else record


def trigger_summary(trigger: "Schedule | Watch") -> str:
    """When it runs, and for a watch what becomes of each file."""
    if trigger.kind == "schedule":
        return f"at {trigger.cron} ({trigger.timezone})"
    parts = [f"on each {' or '.join(trigger.match) or 'file'} in {trigger.folder.watched}/"]
    parts += [f"with its rows going to {trigger.append}"] if trigger.append else []
    return ", ".join([*parts, f"and moves it to {trigger.move}/"] if trigger.move else parts)


def run_state(run: "Run") -> str:
    return "waiting" if run.waits else run.state


def run_outcome(run: "Run") -> str:
    unsent = run.notify_error and f"(The notification failed. {run.notify_error})"
    return " ".join(filter(None, [run.waits or run.result, *run.warnings, unsent]))
