"""The only module that imports smolagents, which is slow."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, NoReturn

from smolagents import ChatMessage, CodeAgent, LogLevel, MessageRole, Model
from smolagents.agents import EMPTY_PROMPT_TEMPLATES
from smolagents.local_python_executor import CodeOutput, PythonExecutor

from planloop_contracts import inference
from planloop_contracts.base import PlanloopError
from planloop_executor.tools.code.code_agent.bridge import Wait
from planloop_executor.tools.code.code_agent.interpreter import Turn
from planloop_runtime.prompts import Prompt

Ask = Callable[[Prompt, list[str]], Awaitable[str]]
"""Takes a prompt and where to stop."""


class _OurModel(Model):  # type: ignore[misc]
    def __init__(self, opening: Prompt, ask: Ask, wait: Wait) -> None:
        super().__init__(model_id="planloop")
        self._opening = opening
        self._ask = ask
        self._wait = wait

    def generate(self, messages: list[ChatMessage], stop_sequences: list[str], **_: Any) -> ChatMessage:
        """Our prompt stands in for the first two messages, since smolagents' own would fill half a small window."""
        history = [
            inference.ChatMessage(
                role="assistant" if message.role == MessageRole.ASSISTANT else "user",
                content="".join(part["text"] for part in message.content),
            )
            for message in messages[2:]
            # These only repeat the code.
            if message.role != MessageRole.TOOL_CALL
        ]
        prompt = replace(self._opening, messages=[*self._opening.messages, *history])
        return ChatMessage(role=MessageRole.ASSISTANT, content=self._wait(lambda: self._ask(prompt, stop_sequences)))


class _OurSandbox(PythonExecutor):  # type: ignore[misc]
    def __init__(self, run: Callable[[str], Awaitable[Turn]], wait: Wait) -> None:
        self._run = run
        self._wait = wait

    def send_tools(self, tools: dict[str, Any]) -> None:
        """The sandbox has them already."""

    def send_variables(self, variables: dict[str, Any]) -> None:
        """There are none."""

    def __call__(self, code_action: str) -> CodeOutput:
        turn: Turn = self._wait(lambda: self._run(code_action))
        if turn.error:
            raise RuntimeError(f"{turn.printed}{turn.error}")
        return CodeOutput(output=turn.answer, logs=turn.printed, is_final_answer=turn.answer is not None)


class _Agent(CodeAgent):  # type: ignore[misc]
    def provide_final_answer(self, task: str) -> NoReturn:
        """Out of turns, smolagents would have the model make an answer up."""
        error = self.memory.steps[-1].error
        cause = f"; the last ended in: {str(error)[-500:]}" if error else ""
        raise PlanloopError("no_answer", f"the agent gave no answer in {self.max_steps} turns (`max_turns`){cause}")


def run_agent(opening: Prompt, ask: Ask, run: Callable[[str], Awaitable[Turn]], max_turns: int, wait: Wait) -> str:
    agent = _Agent(
        tools=[],
        model=_OurModel(opening, ask, wait),
        executor=_OurSandbox(run, wait),
        prompt_templates=EMPTY_PROMPT_TEMPLATES,
        max_steps=max_turns,
        verbosity_level=LogLevel.OFF,
    )
    return str(agent.run(opening.messages[-1].content))
