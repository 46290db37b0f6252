"""All the rules that may hold for a job."""

from collections.abc import Callable, Sequence

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Manifest
from planloop_contracts.guidance import RULES_FILE, is_rules_file
from planloop_contracts.limits import KIB
from planloop_contracts.memory import Memory
from planloop_contracts.words import plain_words
from planloop_memory.rules.markdown import Rule, rules_in
from planloop_runtime.worker.files import StepFiles
from planloop_workspace.text import decode

_MAX_BYTES = 64 * KIB


async def gather_rules(
    sources: Manifest, stored: Sequence[Memory], named: str, files: StepFiles, warn: Callable[[str], None]
) -> list[Rule]:
    """The most general come first. The file of a subfolder counts where `named` has that folder's path."""
    rules: list[Rule] = []
    for path in sorted(filter(is_rules_file, sources), key=len):
        if (folder := plain_words(path.removesuffix(RULES_FILE))) and not set(folder) <= set(plain_words(named)):
            continue
        if sources[path].size > _MAX_BYTES:
            warn(f"The rules in {path} were not used, since it holds more than {_MAX_BYTES // KIB} KiB.")
            continue
        data = await files.read_entry(sources[path])
        try:
            rules += rules_in(decode(data, path))
        except PlanloopError as error:
            warn(f"The rules in {path} were not used: {error.message}")
    rules += [Rule(each.text, each.always, each.goal) for each in reversed(stored)]
    return list({rule.text: rule for rule in rules}.values())
