"""The queries that were tried for one question, and which of them is taken."""

from dataclasses import dataclass, field

from planloop_executor.tools.tables.sql import QueryResult


@dataclass(frozen=True)
class Attempt:
    sql: str
    result: QueryResult
    doubts: list[str]
    stand_in: tuple[str, str] | None
    """What the question measures, and the column of another name that was taken for it."""
    unasked_words: int
    """How many words it filters on that the question lacks."""


@dataclass
class Tries:
    attempts: list[Attempt] = field(default_factory=list)
    missing: str | None = None
    """What the question asks for, and no column holds."""
    failure: str = "no query"

    @property
    def best(self) -> Attempt | None:
        """The least doubted, the closest to the question's words, the one that most agree with, and the earliest."""

        def rank(each: Attempt) -> tuple[int, ...]:
            return len(each.doubts), bool(each.stand_in), each.unasked_words, -self.votes_for(each)

        return None if self.missing else min(self.attempts, key=rank, default=None)

    def votes_for(self, attempt: Attempt) -> int:
        return sum(not other.doubts and _figures(other.result) == _figures(attempt.result) for other in self.attempts)

    @property
    def rival(self) -> Attempt | None:
        """A sound query with another result, where the best has no majority or is not the model's likeliest."""
        sound = [attempt for attempt in self.attempts if not attempt.doubts]
        if (best := self.best) is None:
            return None
        rivals = sound[:1] if 2 * self.votes_for(best) > len(sound) else sound
        return next((other for other in rivals if _figures(other.result) != _figures(best.result)), None)


def _figures(result: QueryResult) -> tuple[int, set[str]]:
    """What two queries must share to agree, though one selects a column more."""
    return len(result.rows), {str(row[-1]) for row in result.rows}
