"""What a task's models are told before anything else: who they are, and what was said earlier."""

from planloop_contracts.agents import SCRATCH_FOLDER, TEAM_FOLDER
from planloop_contracts.phrases import clipped
from planloop_contracts.plan import Step
from planloop_ledger.core.context import Context
from planloop_ledger.core.roles import rights_of
from planloop_ledger.core.state import TaskState

_QUOTED, _QUOTED_OF_THE_LAST = 400, 3000
_USES = {SCRATCH_FOLDER: "is your own", TEAM_FOLDER: "is shared with your team"}


def standard_context(state: TaskState, context: Context) -> str:
    if (mandate := state.origin.mandate) is None:
        return ""
    agent, rights = mandate.agent, rights_of(state, context)
    lines = [f"You are {agent.name}, a {rights.role} agent. {agent.persona}".replace("a admin", "an admin", 1)]
    if team := context.policy.registry.teams.get(state.team or ""):
        others = ", ".join(name for name in team.members if name != agent.name)
        lines.append(f"Your team: {team.name}{f', with {others}' if others else ''}.")
    lines.append(f"Your tools: {'all that your role allows' if rights.tools is None else _listed(rights.tools)}.")
    lines.append(f"Your folders: {'; '.join(f'{place} {_USES[place]}' for place in state.origin.folders)}.")
    return "\n".join(lines)


def _listed(names: frozenset[str]) -> str:
    return ", ".join(sorted(names)) or "none"


def conversation_for(step: Step, state: TaskState, context: Context) -> str:
    """A restated question to the files needs none. Shown it, a small model chats on, and makes up its figures."""
    tool, turns = context.fleet.tools.get(step.tool or ""), state.origin.earlier
    if state.restated and tool and tool.guide.asks_the_files and tool.effects == "none":
        return ""
    lines = ["The conversation so far:"] if turns else []
    for turn in turns:
        reply = turn.answer if turn.answer is not None else f"(no answer: the task is {turn.status})"
        lines.append(f"User: {clipped(turn.goal, _QUOTED)}")
        lines.append(f"Reply: {clipped(reply, _QUOTED_OF_THE_LAST if turn is turns[-1] else _QUOTED)}")
    return "\n".join(lines)
