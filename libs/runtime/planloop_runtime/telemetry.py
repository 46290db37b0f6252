"""One trace per task, exported as the standard OTEL_* variables say."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cache, lru_cache

from opentelemetry import trace
from opentelemetry.context import Context, attach, detach
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from planloop_contracts.base import Problem

Attributes = Mapping[str, str | int | float | None]
_PROPAGATOR = TraceContextTextMapPropagator()
_tracer = trace.get_tracer("planloop")


def start_exporting(service: str, node: str) -> Callable[[], None]:
    """Returns what flushes the last spans. With no exporter configured, spans cost nothing and go nowhere."""
    has_endpoint = any(os.environ.get(f"OTEL_EXPORTER_OTLP{signal}_ENDPOINT") for signal in ("", "_TRACES"))
    exporters = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")
    if exporters == "none":
        return lambda: None

    from importlib.metadata import entry_points

    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    otlp = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    os.environ.setdefault("OTEL_BSP_SCHEDULE_DELAY", "1000")
    provider = TracerProvider(
        resource=Resource.create({"service.name": service, "host.name": node}), shutdown_on_exit=False
    )
    for name in map(str.strip, exporters.split(",")):
        for exporter in entry_points(group="opentelemetry_traces_exporter", name=otlp if name == "otlp" else name):
            provider.add_span_processor(BatchSpanProcessor(exporter.load()()))
    trace.set_tracer_provider(provider)
    return provider.shutdown


@contextmanager
def span(
    name: str,
    parent: str | None = None,
    attributes: Attributes | None = None,
    kind: SpanKind = SpanKind.INTERNAL,
) -> Iterator[Span]:
    """A span under the traceparent `parent`, or else under the current span."""
    context = _context_under(parent) if parent else None
    started = _tracer.start_span(name, context, kind, _known(attributes or {}))
    # start_as_current_span would record exceptions, whose messages can quote users' data, and is slow even when idle.
    token = attach(trace.set_span_in_context(started))
    try:
        yield started
    finally:
        detach(token)
        started.end()


def past_span(
    name: str, parent: str, start: datetime, end: datetime, attributes: Attributes, problem: Problem | None = None
) -> None:
    """For time in which nothing ran that could have held a span open."""
    if not _is_exporting():
        return
    start_time = int(start.timestamp() * 1e9)
    past = _tracer.start_span(name, _context_under(parent), attributes=_known(attributes), start_time=start_time)
    if problem:
        mark_failed(past, problem)
    past.end(int(end.timestamp() * 1e9))


@lru_cache(maxsize=1024)
def _context_under(traceparent: str) -> Context:
    """Every step of a task has the same one."""
    return _PROPAGATOR.extract({"traceparent": traceparent})


@cache
def _is_exporting() -> bool:
    """A service settles that as it starts."""
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def captures_content() -> bool:
    wish = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return wish.lower() in ("true", "span_only", "span_and_event")


def _known(attributes: Attributes) -> dict[str, str | int | float]:
    return {key: value for key, value in attributes.items() if value is not None}


def mark_failed(failed: Span, problem: Problem) -> None:
    failed.set_attribute("error.type", problem.code)
    failed.set_status(StatusCode.ERROR, problem.code)


def current_traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier)
    return carrier.get("traceparent")


def new_traceparent() -> str:
    return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"
