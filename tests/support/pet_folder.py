"""A small folder, steps on it and tools of a user's own, for the tests of the planner's turns."""

from pydantic import BaseModel

from planloop import tool
from tests.support.planning import step

FILES = {
    "pets.csv": "name,kind,kg\nRex,dog,30\nTom,cat,4\n",
    "names.txt": "Tom\nRex\nTom\n",
    "complaint.txt": "The lead broke on the first walk.",
    "app.py": "print(1)\n",
}
LETTER = {"letter.txt": "Dear [name], your pet weighs [kg] kg."}
REMARKS = {"visits.csv": "pet,remark\nRex,He would not sit still\nTom,She was very calm\nRex,He bit the vet\n"}
ASK = step("a", "ask", prompt="{{goal}}")
QUERY = step("q", "query_table", path=["pets.csv"], question="heaviest pet")
SAVE = step("s", "save_table", path="top.csv", table="{{q}}")
READ = step("r", "read_file", path="complaint.txt")


def actions(planned):
    return [step(each.id, each.tool, **each.args) for each in planned.plan.all_steps]


class Address(BaseModel):
    city: str


@tool(effects="outside")
def ship(to: Address, boxes: int) -> str:
    """Ships boxes."""
    return "sent"


def own_tool(verb, thing):
    def function(number: int) -> str: ...

    function.__name__, function.__doc__ = f"{verb}_{thing}", f"Will {verb} the {thing} with this number."
    return tool(effects="outside")(function)
