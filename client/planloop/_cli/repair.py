"""`planloop plans repair`: shows a stopped recipe beside its repair, and saves that once a person agrees."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic_core import to_json

from planloop._cli.output import Json, print_json, say
from planloop._cli.session import TaskId, with_client
from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import parse_plan
from planloop_runtime.documents import as_yaml, read_document

if TYPE_CHECKING:
    from planloop._sdk.client import Client
    from planloop._sdk.recipes.repairing import Repair


def repair(
    task_id: TaskId,
    file: Annotated[Path | None, typer.Option(help="The recipe's file, to update it.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Save the repair without asking.")] = False,
    json: Json = False,
) -> None:
    """Repair the recipe that this task ran, on the changed files that stopped it."""
    from planloop._cli import asking
    from planloop._cli.follow import NEEDS_PERSON

    async def work(client: "Client") -> None:
        written = file and parse_plan(read_document(file))
        proposed = await client.plans.propose_repair(task_id)
        if written and written != proposed.old:
            raise PlanloopError("bad_input", f"{file} is not the recipe that task {task_id} ran, so it stays as it is")
        await _show(client, proposed)
        can_save = bool(proposed.saved or file)
        is_agreed = can_save and (yes or await asking.agrees("Save this repair?"))
        if is_agreed:
            await _save(client, proposed, file)
        if json:
            print_json({"saved": is_agreed, "plan": proposed.new.as_written(), "answer": proposed.trial.answer})
        if not is_agreed and can_save and asking.has_terminal():
            await client.plans.discard_repair(proposed)
        elif not is_agreed:
            where = f" --file {file}" if file else "" if can_save else " --file RECIPE.yaml"
            say(f"Nothing is saved. To save this repair: planloop plans repair {task_id}{where} --yes")
            raise typer.Exit(NEEDS_PERSON)

    with_client(work)


async def _show(client: "Client", proposed: "Repair") -> None:
    say(proposed.diff)
    say(f"\nOn the files that stopped it, the repaired recipe gives:\n{proposed.trial.answer}")
    if proposed.trial.files:
        say((await client.diff(proposed.trial)).rstrip("\n"))
    for warning in (*proposed.trial.warnings, *proposed.notes):
        say(f"Warning: {warning}", "yellow")


async def _save(client: "Client", proposed: "Repair", file: Path | None) -> None:
    saved = await client.plans.accept_repair(proposed) if proposed.saved else None
    if file:
        document = proposed.new.as_written()
        try:
            file.write_text(
                to_json(document, indent=2).decode() if file.suffix == ".json" else as_yaml(document), "utf-8"
            )
        except OSError as error:
            raise PlanloopError("bad_input", f"cannot write {file}: {error.strerror}") from None
        say(f"Saved {file}")
    if saved:
        say(f"Saved {saved.name}, version {saved.version}.")
        if proposed.saved and proposed.saved.grant:
            say(f"The old version's standing approval does not cover it: planloop plans approve {saved.name}", "yellow")
    else:
        await client.plans.discard_repair(proposed)
