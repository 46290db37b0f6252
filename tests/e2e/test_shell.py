import threading

from tests.support.planning import planner
from tests.support.running import step
from tests.support.terminal import Terminal


def test_the_shell_plans_asks_streams_completes_and_remembers(stack, model, tmp_path):
    seen_writing = threading.Event()

    def joke(_):
        yield "Knock"
        seen_writing.wait(60)
        yield " knock."

    model.reply = planner([step("joke", "ask", prompt="Tell a joke")], otherwise=joke)
    with Terminal(stack, cwd=tmp_path, PROMPT_TOOLKIT_NO_CPR="1") as terminal:
        terminal.expect("planloop>")
        terminal.type("/plan Tell me a joke, won't you?")
        terminal.expect("Go ahead?")
        terminal.type("y")
        terminal.expect("The model is writing")
        seen_writing.set()
        terminal.expect("Knock knock.")
        terminal.expect("planloop>")
        terminal.type("/plan list --limit 1")
        terminal.expect("won't you?")
        terminal.expect("planloop>")
        terminal.type("/memry")
        terminal.expect("try /memory")
        terminal.press("/agen\t")
        terminal.expect("/agents")
        terminal.press("\x03")
        terminal.expect("planloop>")
        terminal.type("/exit")
        assert terminal.finish() == 0, terminal.text[-2000:]
    assert "+/plan Tell me a joke" in (stack.home / "shell_history").read_text()
