"""Which models a task may call."""

from planloop_contracts.inference import Reach, Tier, tiers_up_to
from planloop_ledger.core.context import Context
from planloop_ledger.core.protection import is_private
from planloop_ledger.core.state import TaskState


def reach_of(state: TaskState, context: Context) -> Reach:
    rules = context.rules
    # Whatever a step makes of a protected file can reach any later prompt, so the whole task stays local.
    is_local = rules.model_tier == "local" or is_private(state, context)
    highest: Tier = "local" if is_local else rules.model_tier
    agreed = (state.approver and not state.origin.replay) or state.install_allowed
    if (key := (highest, bool(agreed))) not in context.reaches:
        download_bytes = None if agreed else int(rules.install_unasked_gb * 1e9)
        pins, disabled = tuple(rules.roles.items()), tuple(rules.disabled)
        context.reaches[key] = Reach(tiers_up_to(highest), download_bytes, pins, disabled)
    return context.reaches[key]
