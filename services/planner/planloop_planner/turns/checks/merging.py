"""A document for each row, from the folder's template. A small model writes them itself, or rewords which rows."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from pydantic import JsonValue

from planloop_contracts.plan import Step
from planloop_contracts.task import Deliverable
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import files_made, fills_templates, guide_of
from planloop_planner.turns.steps import GOAL, paths_in, result_of
from planloop_workspace.tables.formats import is_table_only


def check_merge(turn: Turn, job: PlanJob, look: Look) -> Iterator[Narrowing]:
    """For a plan that makes a folder of texts, or texts from a table and a template. The next try hands the goal on."""
    mergers = {name: t.guide for name, t in job.tools.items() if fills_templates(t.guide) and t.guide.request}
    only_tells = turn.wanted and all(each.kind == "tell" for each in turn.wanted)
    if job.finished or only_tells or not (mergers and look.templates and job.model.profile.has("checklist")):
        return
    (name, merger), *_ = mergers.items()
    guides = [(step, guide_of(step, job)) for step in turn.steps]
    paths = {path for step, guide in guides for path in paths_in(step, (*guide.reads, *guide.writes))}
    folders = [each.what for each in turn.wanted if each.kind == "make" and each.what.endswith("/")]
    used = sorted(paths & look.templates)
    makes_texts = any(step.tool == name or (guide.makes and not guide.tables) for step, guide in guides)
    first, told = turn.steps[0], [each for each in turn.wanted if each.kind == "tell"]
    is_handed_on = first.tool == name and first.args.get(merger.request or "") == job.goal_template
    overwritten = [path for step in turn.steps for path in files_made(step, job) if path in look.templates]
    fillers = [step for step, guide in guides if fills_templates(guide)]
    if tables := [(step, path) for step in fillers for path in files_made(step, job) if is_table_only(path)]:
        yield Narrowing(f"{tables[0][1]} is a table, and no template makes one", barred_tool=tables[0][0].tool or "")
    elif overwritten and fillers:
        template = PurePosixPath(overwritten[0])
        new = Deliverable(kind="make", what=str(template.with_stem(f"{template.stem}_filled")))
        yield Narrowing(f"{template} is the template; save as {new.what}", fewest_steps=1, wants=(new, *told))
    elif makes_texts and not is_handed_on and (folders or (used and any(map(is_table_only, paths)))):
        folder = folders[0] if folders else f"{PurePosixPath(used[0]).stem}/"
        args: dict[str, JsonValue] = {merger.request or "": result_of(GOAL), merger.writes[0]: folder}
        wants = (Deliverable(kind="make", what=folder), *told)
        warning = "The folder's template may not have been used as you meant, so check the new files."
        yield Narrowing(f"use {name}", warning, fewest_steps=1, begins=Step(id="a", tool=name, args=args), wants=wants)
    elif is_handed_on:
        yield from _documents_as_table(turn, job)


def _documents_as_table(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """A query on the documents that the first step makes, where that step gives their rows."""
    merge, *later = turn.steps
    merger = guide_of(merge, job)
    kept = merge.model_copy(update={"args": merge.args | {merger.request: result_of(GOAL)}})
    for step in later:
        guide = guide_of(step, job)
        if guide.request and set(paths_in(step, guide.tables)) & set(paths_in(merge, merger.writes)):
            rows = Step(id=step.id, tool=step.tool, args={guide.tables[0]: result_of(merge.id)})
            hint = f"step {step.id} reads documents as a table; their rows are {result_of(merge.id)}"
            warning = "A figure is worked out from the text of the new documents, so check it."
            yield Narrowing(
                hint, warning, fewest_steps=2, begins=kept, goes_on=(rows,), wants=tuple(turn.wanted) or None
            )
