"""The one loop of ask, check and ask again."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from planloop_contracts.base import PlanloopError
from planloop_runtime.inference.client import Model

T = TypeVar("T")
_TEMPERATURES = (0.0, 0.3, 0.7)
_FAULTS_OF_A_REPLY = ("bad_output", "invalid_plan", "bad_path")


@dataclass(frozen=True)
class Finding:
    """What a check has against a reply. It refuses the reply, or only doubts it."""

    hint: str
    """What the model is told at the next try."""
    warning: str | None = None
    """For a doubt: one plain sentence for the person, should the reply stand. A finding without one refuses."""


@dataclass(frozen=True)
class Try:
    """What the next reply is to be asked with. It starts afresh, since a small model copies what it is shown."""

    model: Model
    number: int = 0
    hints: list[str] = field(default_factory=list)

    @property
    def options(self) -> dict[str, Any]:
        """For `Model.ask`."""
        return {"temperature": _TEMPERATURES[min(self.number, len(_TEMPERATURES) - 1)], "seed": self.number}


@dataclass(frozen=True)
class Checked(Generic[T]):
    value: T
    warnings: list[str]


class NoSoundReply(PlanloopError):
    """Every reply was refused."""

    def __init__(self, code: str, hints: list[str]) -> None:
        super().__init__(code, f"the model gave no usable reply: {'; '.join(hint.rstrip('.') for hint in hints)}")
        self.hints = hints


async def ask_checked(
    model: Model,
    ask: Callable[[Try], Awaitable[T]],
    check: Callable[[T], Awaitable[Sequence[Finding]]] | None = None,
    *,
    tries: int = 3,
    code: str = "bad_output",
) -> Checked[T]:
    """Asks until a reply has no finding. `ask` may also refuse its reply, by raising `bad_output` or `invalid_plan`.

    A new doubt earns one more try, and then the reply with the fewest doubts stands, with their warnings. Where no
    reply was sound, a stronger model has the last try, if there is one. With every reply refused, it raises `code`.
    """
    hints: list[str] = []
    doubted: list[Checked[T]] = []
    last = tries
    for number, asked in enumerate([model] * tries + ([model.stronger] if model.stronger else [])):
        if number > last and asked is model:
            continue
        try:
            value = await ask(Try(asked, number if asked is model else 0, list(hints)))
            findings = await check(value) if check else []
        except PlanloopError as error:
            if error.code not in _FAULTS_OF_A_REPLY:
                raise
            findings = [Finding(error.message)]
        else:
            if not findings:
                return Checked(value, [])
            if all(finding.warning for finding in findings):
                last = number + any(finding.hint not in hints for finding in findings)
                doubted.append(Checked(value, [*dict.fromkeys(each.warning or "" for each in findings)]))
        hints = list(dict.fromkeys([*hints, *(finding.hint for finding in findings)]))
    if doubted:
        return min(reversed(doubted), key=lambda each: len(each.warnings))
    raise NoSoundReply(code, hints)
