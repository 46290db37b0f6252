"""Reads lines, and runs each as a command of its own, so that Ctrl-C or a failure ends only that."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from difflib import get_close_matches
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.history import FileHistory

from planloop._cli.output import print_table, say
from planloop._cli.shell.background import recent_tasks, warm_up
from planloop._cli.shell.completion import LineCompleter
from planloop._cli.shell.lines import HELP, OWN_COMMANDS, Terms, arguments_for, split_command
from planloop._stack.layout import Layout
from planloop_contracts.base import PlanloopError
from planloop_runtime.settings import load_settings


def converse(root: Any, terms: Terms) -> int:
    """Returns the exit status: at a terminal 0, and for piped lines the worst of theirs."""
    at_terminal, worst = sys.stdin.isatty(), 0
    # A thread that outlived this would abort Python, should it be in compiled code at the exit.
    with ThreadPoolExecutor(1) as background:
        for line in filter(None, map(str.strip, _typed(root, terms, background) if at_terminal else sys.stdin)):
            if line in ("/exit", "/quit", "exit", "quit"):
                break
            try:
                status = _obey(line, root, terms)
            except PlanloopError as error:
                say(f"Error: {error.message}", "red")
                status = 2
            worst = max(worst, status)
        background.shutdown(cancel_futures=True)
    return 0 if at_terminal else worst


def _typed(root: Any, terms: Terms, background: Executor) -> Iterator[str]:
    layout = Layout(load_settings().home)
    layout.create()
    layout.history.touch(mode=0o600)
    session: PromptSession[str] = PromptSession(
        history=FileHistory(layout.history),
        auto_suggest=AutoSuggestFromHistory(),
        completer=LineCompleter(root, recent_tasks),
        complete_in_thread=True,
        complete_while_typing=False,
    )
    say("Type a goal, or /help. Tab completes, and Ctrl-D leaves.")
    say(terms.describe(), "dim")
    while True:
        background.submit(warm_up, terms.workspace)
        try:
            yield session.prompt([("bold", f"{terms.agent or 'planloop'}> ")])
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _obey(line: str, root: Any, terms: Terms) -> int:
    if (command := split_command(line)) is None:
        return _run(terms.run(line))
    name, rest = command
    if name in ("help", ""):
        print_table(("TYPE", "TO"), list(HELP.items()))
    elif name in ("workspace", "agent", "conversation"):
        terms.set(name, rest)
        say(terms.describe(), "dim")
    elif name == "plan" or name in root.commands:
        return _run(arguments_for(name, rest, terms))
    else:
        hint = "".join(f"try /{near}, or " for near in get_close_matches(name, [*OWN_COMMANDS, *root.commands], 1))
        raise PlanloopError("bad_input", f"there is no command /{name}: {hint}see /help")
    return 0


def _run(arguments: list[str]) -> int:
    # The command gets Ctrl-C too. It would inherit SIG_IGN, but not a handler.
    earlier = signal.signal(signal.SIGINT, lambda *_: None) if sys.stdin.isatty() else signal.getsignal(signal.SIGINT)
    stdin = None if sys.stdin.isatty() else subprocess.DEVNULL
    try:
        return subprocess.run([sys.executable, "-P", "-m", "planloop", *arguments], stdin=stdin, check=False).returncode
    except (OSError, ValueError) as error:
        raise PlanloopError("bad_input", f"that line cannot be passed on: {error}") from None
    finally:
        signal.signal(signal.SIGINT, earlier)
