"""Loads tables, then answers queries. Each message is a length in eight bytes, then that much JSON."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from planloop_runtime.sandbox.programs.limits import OUT_OF_MEMORY, restrict

LENGTH_BYTES = 8


def frame(message: object) -> bytes:
    body = json.dumps(message).encode()
    return len(body).to_bytes(LENGTH_BYTES) + body


def read_requests() -> Iterator[Any]:
    while length := sys.stdin.buffer.read(LENGTH_BYTES):
        yield json.loads(sys.stdin.buffer.read(int.from_bytes(length)))


def reply(**message: object) -> None:
    sys.stdout.buffer.write(frame(message))
    sys.stdout.buffer.flush()


def main() -> None:
    restrict()
    # DuckDB imports these when it can, to recognise their values among parameters. That takes longer than a query.
    sys.modules.update(dict.fromkeys(("pandas", "numpy", "pyarrow", "polars")))  # type: ignore[arg-type]
    import duckdb

    from planloop_contracts.base import PlanloopError
    from planloop_contracts.limits import Limits
    from planloop_contracts.references import Bound, Code
    from planloop_workspace.tables.engine import Engine
    from planloop_workspace.tables.model import Conventions

    requests = read_requests()
    try:
        job = next(requests)
        tables = {table: {name: Path(path) for name, path in files.items()} for table, files in job["tables"].items()}
        conventions, scratch = Conventions(**job["conventions"]), Path(job["scratch"])
        engine = Engine(tables, conventions, scratch, job["memory_mib"], job["for_questions"], job["sql"])
        reply(tables=[table.model_dump() for table in engine.describe()] if job["for_questions"] else [])
        for parts in requests:
            code = Code(tuple(part if isinstance(part, str) else Bound(part["value"]) for part in parts))
            try:
                reply(**vars(engine.typed_query(code, Limits(max_result_bytes=job["max_result_bytes"]))))
            except PlanloopError as error:
                reply(error=error.problem.model_dump())
    except PlanloopError as error:
        reply(error=error.problem.model_dump())
    except (MemoryError, duckdb.OutOfMemoryException):
        sys.exit(OUT_OF_MEMORY)


if __name__ == "__main__":
    main()
