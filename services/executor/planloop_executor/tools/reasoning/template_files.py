"""The domain templates: the packaged ones, and those in the home's `reasoning` folder."""

from pathlib import Path

from planloop_reasoning.templates import Template, parse_template
from planloop_runtime.documents import read_document

_SUFFIXES = (".yaml", ".yml", ".json")


def load_templates(home: Path) -> dict[str, Template]:
    """A user's file with a packaged template's name adds to it."""
    templates: dict[str, Template] = {}
    for folder in (Path(__file__).with_name("templates"), home / "reasoning"):
        for path in sorted(folder.glob("[!.]*")):
            if path.suffix.lower() in _SUFFIXES:
                template = parse_template(read_document(path), str(path))
                templates[path.stem] = templates.get(path.stem, Template()) + template
    return templates
