"""A service's log, as text or as JSON lines that name the trace."""

import json
import logging
from datetime import UTC, datetime

from opentelemetry import trace

from planloop_runtime.settings import Settings


class _JsonLines(logging.Formatter):
    def __init__(self, service: str, node: str) -> None:
        super().__init__()
        self._source = {"service": service, "node": node}

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat()
        line = {"time": time, "level": record.levelname.lower(), **self._source, "logger": record.name}
        if (span := trace.get_current_span().get_span_context()).is_valid:
            line |= {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"}
        return json.dumps(line | {"message": super().format(record)})


def start_logging(service: str, settings: Settings) -> None:
    handler = logging.StreamHandler()
    as_text = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(_JsonLines(service, settings.node) if settings.log_format == "json" else as_text)
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.getLogger("httpx").setLevel(logging.WARNING)
