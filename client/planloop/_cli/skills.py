"""`planloop skills`: the Agent Skills that tasks get."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from planloop._cli.output import Json, one_line, print_json, print_table, print_text, say
from planloop._cli.session import with_client

app = Typer(help="List Agent Skills, and export a recipe as one.", no_args_is_help=True)


@app.command("list")
def list_skills(workspace: Annotated[Path, Option("--workspace", "-w")] = Path(), json: Json = False) -> None:
    """List the skills of a workspace and of the user, and say what is wrong with any that is broken."""
    from planloop._sdk.skills import find_skills
    from planloop_runtime.settings import load_settings

    found = find_skills(workspace, load_settings())
    if json:
        print_json(found)
        return
    rows = [(skill.name, one_line(skill.description, 60), skill.path) for skill in found if not skill.problem]
    print_table(("NAME", "DESCRIPTION", "FOLDER"), rows)
    for skill in (skill for skill in found if skill.problem):
        say(f"Left out {skill.path}: {skill.problem}", "yellow")


@app.command()
def export(
    recipe: Annotated[str, Argument(help="A saved plan's name.")],
    to: Annotated[Path, Option(help="The folder of skills that gets it.")] = Path(".agents/skills"),
    json: Json = False,
) -> None:
    """Write a recipe as a skill, for planloop and for other agents."""
    folder = with_client(lambda client: client.skills.export(recipe, to))
    print_json({"path": folder}) if json else print_text(f"Wrote the skill {folder}.")
