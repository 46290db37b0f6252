"""Binds an endpoint to a handler that runs only on the active ledger."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Answer, Endpoint, Question
from planloop_contracts.sizes import check_sizes
from planloop_ledger.engine.leader import Leader
from planloop_ledger.engine.term import Term
from planloop_ledger.store.database import DATABASE_ERRORS, Pool
from planloop_runtime.service import Service


@dataclass(frozen=True)
class Ledger:
    term: Term
    pool: Pool


Handler = Callable[[Ledger, Question], Awaitable[Answer]]


class Routes:
    def __init__(self) -> None:
        self.handlers: dict[Endpoint[Any, Any], Handler[Any, Any]] = {}

    def answer(
        self, *endpoints: Endpoint[Any, Answer]
    ) -> Callable[[Handler[Question, Answer]], Handler[Question, Answer]]:
        def register(handler: Handler[Question, Answer]) -> Handler[Question, Answer]:
            self.handlers |= dict.fromkeys(endpoints, handler)
            return handler

        return register

    def serve(self, service: Service, leader: Leader) -> None:
        for endpoint, handler in self.handlers.items():
            service.answer(endpoint, partial(on_active_ledger, leader, handler))


async def on_active_ledger(leader: Leader, handler: Handler[Question, Answer], question: Question) -> Answer:
    ledger = Ledger(*await leader.active_soon())
    try:
        check_sizes(question, ledger.term.rules)
        return await handler(ledger, question)
    except DATABASE_ERRORS as error:
        raise leader.refusal_for(error) from None
    except Exception:
        # A pool that is closed under a query fails in ways of its own.
        if ending := ledger.term.ending:
            raise PlanloopError(ending.code, ending.message) from None
        raise
