"""The outcomes that models are ranked by."""

from planloop_contracts.endpoints import Nothing
from planloop_contracts.outcomes import GET_OUTCOMES, Outcomes
from planloop_ledger.api.routes import Ledger, Routes
from planloop_ledger.store import outcomes

routes = Routes()


@routes.answer(GET_OUTCOMES)
async def get_outcomes(ledger: Ledger, _: Nothing) -> Outcomes:
    return Outcomes(models=await outcomes.by_model(ledger.pool))
