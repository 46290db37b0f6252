"""The command's help and errors, as a person reads them."""

import re
import sys
from types import SimpleNamespace

import pytest

from planloop._cli.main import main
from planloop._cli.progress import Progress
from planloop_contracts.inference import CallProgress
from planloop_contracts.task import Status


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs a command that needs no stack, in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["planloop", *arguments])
        with pytest.raises(SystemExit):
            main()
        return "".join(capsys.readouterr())

    monkeypatch.setenv("PLANLOOP_HOME", str(tmp_path))
    monkeypatch.setattr("gc.freeze", lambda: None)
    return run


def test_help_opens_with_the_everyday_commands_and_keeps_groups_in_their_place(command):
    shown = command("--help")
    assert re.findall(r"╭─ (.+?) ─", shown)[1:3] == ["Everyday", "Do a job again"]
    names = re.findall(r"^│ ([a-z]+) ", shown, re.MULTILINE)
    assert names[0] == "run" and names.index("plans") < names.index("watch") < names.index("backup")
    assert "<bool>" not in shown + command("plans", "save", "--help")


@pytest.mark.parametrize(
    ("flags", "variables", "words"),
    [
        (["--engine", "my model"], {}, "BACKEND/MODEL"),
        (["--conversation", "my talk"], {}, "no space"),
        ([], {"PLANLOOP_OCR_LANGUAGES": "eng, deu"}, "eng+deu"),
    ],
)
def test_a_value_of_the_wrong_form_is_explained_without_its_pattern(command, monkeypatch, flags, variables, words):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    shown = command("run", "Add up", *flags)
    assert words in shown and "^" not in shown


def test_with_no_terminal_a_slow_call_is_reported_once_in_a_while(capsys):
    nothing_yet = dict.fromkeys(["plan", "steps", "requests", "warnings", "blocker"], ())
    task, progress = SimpleNamespace(id="t", status=Status.PLANNING, final=True, **nothing_yet), Progress()
    for seconds in (2, 12, 13):
        call = CallProgress(task_id="t", model="m", stage="reading", tokens=10 * seconds, total=400, seconds=seconds)
        progress._models = SimpleNamespace(now=lambda _, call=call: call)
        progress.show(task)
    assert capsys.readouterr().err.splitlines() == ["The model is reading: 30% of 400 tokens, 12 s so far"]
