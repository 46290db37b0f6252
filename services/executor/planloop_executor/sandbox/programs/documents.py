"""Turns documents into text. Each request is a message, as in `queries`, followed by the file's bytes."""

import sys

from planloop_executor.sandbox.programs.limits import OUT_OF_MEMORY, restrict
from planloop_executor.sandbox.programs.queries import read_requests, reply


def main() -> None:
    restrict()
    from planloop_contracts.base import PlanloopError
    from planloop_workspace.documents.model import Ocr
    from planloop_workspace.documents.read import read_document

    for request in read_requests():
        data, ocr = sys.stdin.buffer.read(request["size"]), request["ocr"] and Ocr(**request["ocr"])
        try:
            reply(**read_document(data, request["name"], request["legacy_encoding"], ocr).model_dump())
        except PlanloopError as error:
            reply(error=error.problem.model_dump())
        except MemoryError:
            sys.exit(OUT_OF_MEMORY)


if __name__ == "__main__":
    main()
