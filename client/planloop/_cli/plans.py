"""`planloop plans`: saved plans and their schedules."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from planloop._cli import planning
from planloop._cli.output import Json, one_line, print_bytes, print_json, print_table, print_text, say
from planloop._cli.render import field_lines, plan_lines
from planloop._cli.run import plan_or_name
from planloop._cli.session import AutonomyLevel, Includes, Inputs, mapping_in, with_client
from planloop_contracts.base import PlanloopError
from planloop_contracts.goal import DEFAULT_AUTONOMY
from planloop_contracts.plan import Plan
from planloop_contracts.policy import SavedPlan, Schedule
from planloop_runtime.documents import as_yaml

if TYPE_CHECKING:
    from planloop._sdk.client import Client

app = Typer(help="Make plans without running them; save, approve and schedule them.", no_args_is_help=True)
for command in (planning.create, planning.decompose, planning.estimate, planning.validate):
    app.command()(command)
Name = Annotated[str, Argument(help="A saved plan's name.")]
Version = Annotated[int | None, Option(help="Default: the newest.")]


def _show(saved: SavedPlan, json: bool) -> None:
    if json:
        print_json(saved)
        return
    facts: dict[str, Any] = {"plan": f"{saved.name}, version {saved.version}", "goal": saved.goal}
    facts |= {f"inputs.{name}": saved.inputs.get(name, "(required)") for name in saved.plan.input_names()}
    if saved.grant:
        facts |= {"approved by": saved.grant.actor, "paths": saved.grant.paths, "hosts": saved.grant.hosts}
    print_text("\n".join([*field_lines(facts, ""), *plan_lines(saved.plan)]))


@app.command()
def save(
    name: Name,
    source: Annotated[str, Argument(metavar="TASK|FILE", help="A task's id, or a plan's file.")],
    inputs: Inputs = None,
    goal: Annotated[str | None, Option(help="With a file: the goal that its runs show.")] = None,
    json: Json = False,
) -> None:
    """Save a plan under a name. An --input gives a default, or turns that value in a task's plan into an input."""
    defaults, plan = mapping_in(inputs, "--input"), plan_or_name(source)
    if isinstance(plan, Plan):
        _show(with_client(lambda client: client.plans.save(name, plan, goal, defaults)), json)
        return

    async def save_from(client: "Client") -> SavedPlan:
        saved = await client.plans.save_from(name, source, defaults)
        if (await client.get(source)).progress.continuations:
            say("Some steps were written after earlier results were seen. Check that they hold no figure from those.")
        return saved

    _show(with_client(save_from), json)


@app.command("list")
def list_plans(json: Json = False) -> None:
    """List the saved plans."""
    plans = with_client(lambda client: client.plans.all())
    rows = [(plan.name, str(plan.version), "yes" if plan.grant else "no", one_line(plan.goal, 70)) for plan in plans]
    print_json(plans) if json else print_table(("NAME", "VERSION", "APPROVED", "GOAL"), rows)


@app.command()
def show(name: Name, version: Version = None, json: Json = False) -> None:
    """Show a saved plan."""
    _show(with_client(lambda client: client.plans.get(name, version)), json)


@app.command()
def export(name: Name, version: Version = None, json: Json = False) -> None:
    """Print a saved plan as YAML, which `run --plan` reads."""
    written = with_client(lambda client: client.plans.get(name, version)).plan.as_written()
    print_json(written) if json else print_bytes(as_yaml(written).encode())


@app.command()
def approve(
    name: Name,
    paths: Annotated[list[str] | None, Option("--path", metavar="GLOB", help="Files that it may write.")] = None,
    hosts: Annotated[list[str] | None, Option("--host", help="Hosts that its steps may name.")] = None,
    version: Annotated[int | None, Option(help="Refuse unless this is still the newest version.")] = None,
    json: Json = False,
) -> None:
    """Approve a saved plan's version once. Runs within these bounds then ask nobody."""

    async def grant(client: "Client") -> SavedPlan:
        approved = version or (await client.plans.get(name)).version
        return await client.plans.approve(name, approved, paths or (), hosts or ())

    _show(with_client(grant), json)


@app.command()
def revoke(name: Name, json: Json = False) -> None:
    """Withdraw a saved plan's approval."""
    _show(with_client(lambda client: client.plans.revoke(name)), json)


@app.command()
def delete(name: Name, json: Json = False) -> None:
    """Delete a saved plan, in all its versions."""
    with_client(lambda client: client.plans.delete(name))
    print_json({"deleted": name}) if json else print_text(f"Deleted the plan {name}.")


@app.command()
def schedule(
    name: Annotated[str | None, Argument(help="A saved plan's name. With none, list the schedules.")] = None,
    cron: Annotated[str | None, Option(help="When, such as '0 7 * * MON'.")] = None,
    timezone: Annotated[str | None, Option("--timezone", "--tz", help="Default: this machine's.")] = None,
    workspace: Annotated[Path, Option("--workspace", "-w", help="The folder that each run works on.")] = Path(),
    label: Annotated[str | None, Option("--as", help="The schedule's own name, to give a plan several.")] = None,
    autonomy: AutonomyLevel = None,
    inputs: Inputs = None,
    include: Includes = None,
    remove: Annotated[bool, Option("--remove", help="Remove the schedule of this name.")] = False,
    json: Json = False,
) -> None:
    """Run a saved plan by cron, or show the schedules with their last and next runs."""
    from tzlocal import get_localzone_name

    if name is None and (cron or remove):
        raise PlanloopError("bad_input", "name the saved plan")

    async def change(client: "Client") -> list[dict[str, Any]]:
        if name and remove:
            await client.plans.unschedule(label or name)
        elif name and cron:
            level = DEFAULT_AUTONOMY if autonomy is None else autonomy
            terms: dict[str, Any] = {"inputs": mapping_in(inputs, "--input"), "include": include or ()}
            zone = timezone or get_localzone_name() or "UTC"
            await client.plans.schedule(name, cron, zone, workspace, name=label, autonomy=level, **terms)
            say("Schedules run while the stack is up: see `planloop up --detach` and `planloop up --print-service`.")
            if level in (1, 2) and not (await client.plans.get(name)).grant:
                say(f"Each run will wait for approval, unless you run: planloop plans approve {name} --path GLOB")
        return [await _described(client, s) for s in await client.plans.schedules() if name in (None, s.plan, s.name)]

    schedules = with_client(change)
    if json:
        print_json(schedules)
        return
    rows = [
        (
            each["name"],
            f"{each['cron']} ({each['timezone']})",
            f"{each['last_run']:%Y-%m-%d %H:%M} {each['last_status']}" if each["last_run"] else "never",
            f"{each['next_run']:%Y-%m-%d %H:%M}" if each["next_run"] else "never",
            each["last_error"] or each["folder"].path,
        )
        for each in schedules
    ]
    print_table(("NAME", "CRON", "LAST RUN", "NEXT RUN", "FOLDER OR ERROR"), rows)


async def _described(client: "Client", schedule: Schedule) -> dict[str, Any]:
    from planloop._sdk.cron import next_run

    due, status, problem = None, None, schedule.last_error
    try:
        due = next_run(schedule)
    except PlanloopError as error:
        problem = error.message
    if schedule.last_task:
        try:
            status = str((await client.get(schedule.last_task)).status)
        except PlanloopError as error:
            if error.code not in ("not_found", "damaged"):
                raise
            status = "deleted" if error.code == "not_found" else error.code
    last_run = schedule.last_run and schedule.last_run.astimezone(due.tzinfo if due else None)
    fields = {name: value for name, value in schedule if name not in ("since", "rewinds")}
    return fields | {"last_run": last_run, "last_status": status, "next_run": due, "last_error": problem}
