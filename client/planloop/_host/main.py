"""Wires the host together."""

from functools import partial

from planloop._host.notify import notify_forever
from planloop._host.triggers import run_triggers_forever
from planloop._sdk import journals
from planloop._sdk.link import Link
from planloop._sdk.listed_files import serve_forever
from planloop_runtime.service import Service
from planloop_runtime.task_caches import follow_deletions


def build(service: Service) -> None:
    link = Link(service.bus, service.settings)
    service.keep_running(partial(run_triggers_forever, link, service.fleet))
    service.keep_running(partial(serve_forever, link))
    service.keep_running(partial(notify_forever, service.bus, service.settings))
    follow_deletions(service, journals.task_ids, journals.remove)
