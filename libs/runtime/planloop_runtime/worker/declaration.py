"""Reads a workspace's `planloop.yaml`."""

from pydantic import ValidationError

from planloop_contracts.base import PlanloopError, describe_invalid
from planloop_contracts.environment import DECLARATION, Declaration
from planloop_contracts.limits import KIB
from planloop_runtime.documents import parse_document
from planloop_runtime.worker.files import StepFiles
from planloop_workspace.text import decode

_MAX_BYTES = 64 * KIB


async def declaration_in(files: StepFiles) -> Declaration:
    if DECLARATION not in files.manifest:
        return Declaration()
    if files.manifest[DECLARATION].size > _MAX_BYTES:
        raise PlanloopError("bad_environment", f"{DECLARATION} holds more than {_MAX_BYTES:,} bytes")
    return parse_declaration(await files.read(DECLARATION))


def parse_declaration(data: bytes) -> Declaration:
    document = parse_document(decode(data, DECLARATION), DECLARATION) or {}
    if not isinstance(document, dict):
        raise PlanloopError("bad_environment", f"{DECLARATION} must hold `name: value` lines")
    try:
        return Declaration.model_validate({name: value for name, value in document.items() if value is not None})
    except ValidationError as error:
        raise PlanloopError("bad_environment", f"{DECLARATION}: {describe_invalid(error)}") from None
