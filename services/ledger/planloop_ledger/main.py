"""Wires the ledger together."""

from functools import partial

from planloop_contracts.base import PlanloopError
from planloop_ledger.api import (
    agents,
    browsing,
    claims,
    commands,
    conversations,
    goals,
    improvement,
    listed_files,
    outcomes,
    policy,
    queries,
    records,
    tokens,
    triggers,
    workers,
)
from planloop_ledger.engine import gauges
from planloop_ledger.engine.leader import Leader
from planloop_runtime.service import Service

_APIS = (
    agents,
    browsing,
    commands,
    conversations,
    goals,
    improvement,
    listed_files,
    outcomes,
    policy,
    queries,
    records,
    tokens,
    triggers,
    workers,
)


def build(service: Service) -> None:
    if service.settings.postgres_dsn is None:
        raise PlanloopError("bad_settings", "the ledger needs the setting postgres_dsn")
    leader = Leader(service, service.settings.postgres_dsn)
    for api in _APIS:
        api.routes.serve(service, leader)
    claims.serve(service, leader, {end: handler for api in _APIS for end, handler in api.routes.handlers.items()})
    service.before_scrape.append(partial(gauges.measure, leader))
    service.keep_running(leader.lead_forever)
    service.keep_running(partial(goals.consume_forever, service.bus, leader))
