"""The two ends of a `for_each`, which may read results too large for the ledger's core: its items, and its list."""

import json
from functools import partial

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_text
from planloop_contracts.files import matching
from planloop_contracts.jobs import Listed, StepOutput, StepRequest
from planloop_contracts.limits import Limits
from planloop_contracts.references import Reference, fill, look_up, parse
from planloop_runtime.bus.jobs import Job
from planloop_runtime.worker.empty_globs import no_files
from planloop_runtime.worker.steps import referenced_values


async def list_items(job: Job, limits: Limits) -> Listed:
    request = job.assignment.request
    assert isinstance(request, StepRequest)
    source = request.step.for_each
    items = fill(source, partial(look_up, values=await referenced_values(job, request)))
    if isinstance(source, str) and isinstance(items, str):
        if [type(part) for part in parse(source)] == [Reference]:
            items = _as_list(items)
        else:
            items = list(matching(items, job.files.manifest))
    if not isinstance(items, list):
        raise PlanloopError("bad_reference", f"for_each: {source} is not a JSON list")
    limits.enforce("max_for_each_items", len(items), "for_each")
    return Listed(items=items)


async def gather_results(job: Job, limits: Limits) -> StepOutput:
    """A JSON list of the items' results as text, with null for an item that failed or found nothing."""
    request = job.assignment.request
    assert isinstance(request, StepRequest) and isinstance(request.step.for_each, list)
    if request.step.allow_empty and not request.step.for_each:
        return StepOutput(result=no_files("its for_each"))
    contents = [request.results.get(str(item_id)) for item_id in request.step.for_each]
    reported = [content for content in contents if content]
    if reported and all(content.nothing for content in reported):
        return StepOutput(result=reported[0])
    contents = [None if content and content.nothing else content for content in contents]
    size = sum(content.ref.size if content.ref else len(content.text) for content in contents if content)
    limits.enforce("max_result_bytes", size, "the result")
    results = [content and as_text(await job.blobs.load(content)) for content in contents]
    listed = json.dumps(results, ensure_ascii=False).encode(errors="backslashreplace")
    return StepOutput(result=await job.blobs.store(listed))


def _as_list(text: str) -> JsonValue:
    try:
        parsed: JsonValue = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed
