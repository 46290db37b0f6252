"""Has the model read the beginning of the prompts of a plan's steps, while a person looks the plan over."""

from planloop_contracts.fleet import WarmUp
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt

# Each prompt that is long enough to matter, with its folder, and the tools that use it.
_PROMPTS = {
    ("tables.questions", "which_analysis"): {"query_table", "mail_merge"},
    ("tables.questions", "query"): {"query_table", "mail_merge"},
    ("tables.changes", "change_table"): {"change_table"},
    ("texts", "texts"): {"query_texts"},
    ("files.tidying", "tidy_files"): {"tidy_files"},
    ("documents", "extract"): {"extract", "extract_table"},
}


async def warm(request: WarmUp, model: Model) -> None:
    for (folder, name), tools in _PROMPTS.items():
        if tools.intersection(request.tools):
            template = load_prompt(f"{__package__}.{folder}", name)
            await model.ask(template.fill(**dict.fromkeys(template.user.get_identifiers(), "")), role="code")
