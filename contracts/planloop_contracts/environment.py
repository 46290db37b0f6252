"""What a project declares in `planloop.yaml` about the sandbox that its commands run in."""

from typing import Annotated

from pydantic import ConfigDict, StringConstraints

from planloop_contracts.base import Authored
from planloop_contracts.plan import OneOrMore

DECLARATION = "planloop.yaml"
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", strip_whitespace=True)]


class Declaration(Authored):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    folders: Annotated[list[Text], OneOrMore] = []
    image: Annotated[str, StringConstraints(pattern=r"^([A-Za-z0-9][\w./:@-]*)?$")] = ""
    setup: Text = ""
    setup_files: Annotated[list[Text], OneOrMore] = []
    variables: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], Text] = {}
    test: Text = ""

    @property
    def needs_setup(self) -> bool:
        return bool(self.setup or self.image)

    @property
    def to_approve(self) -> dict[str, str]:
        """The arguments of its `setup` step, which show a person all that decides what will be fetched."""
        assignments = " ".join(f"{name}={value}" for name, value in self.variables.items())
        shown = {"command": self.setup, "image": self.image, "variables": assignments if self.setup else ""}
        return {name: value for name, value in shown.items() if value}
