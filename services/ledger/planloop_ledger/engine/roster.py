"""The fleet as decisions see it, with the tools that it has ever offered."""

from collections.abc import Sequence

from planloop_contracts.agents import MadeTool
from planloop_contracts.disabled import refusal_of
from planloop_contracts.team_tools import LEDGER_TOOLS
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core.context import TOOLS_BACKEND, FleetView
from planloop_ledger.core.registry import Registry
from planloop_ledger.engine.dispatcher import TICK_SECONDS
from planloop_ledger.store import policy
from planloop_ledger.store.database import Connection
from planloop_runtime.fleet import Fleet

_TICKS_TO_HEAR_EVERYONE = int(4 / TICK_SECONDS)
_TICKS_TO_MISS_A_MODEL = int(60 / TICK_SECONDS)
_EFFECTS = ("none", "workspace", "outside")


class Roster:
    def __init__(
        self, fleet: Fleet, known_tools: dict[str, tuple[str, ToolSpec]], disabled: Sequence[str] = ()
    ) -> None:
        self.view = FleetView(complete=False)
        self._fleet = fleet
        self._tools = known_tools
        self._disabled = disabled
        self._made: dict[str, MadeTool] = {}
        self._models_seen_at: dict[tuple[str, str], int] = {}

    async def update(self, connection: Connection, tick: int, registry: Registry) -> bool:
        """Tells whether the view changed."""
        members = [
            member.model_copy(update={"inference": None}) if refusal_of(member.backend, self._disabled) else member
            for member in self._fleet.members.values()
        ]
        serving = {(member.node, member.service) for member in members if member.inference}
        self._models_seen_at.update(dict.fromkeys(serving, tick))
        lost = any(
            tick - seen < _TICKS_TO_MISS_A_MODEL for key, seen in self._models_seen_at.items() if key not in serving
        )
        complete = tick >= _TICKS_TO_HEAR_EVERYONE
        if self.view.tools and (members, complete, lost, registry.tools) == (
            self.view.members,
            self.view.complete,
            self.view.lost_a_model,
            self._made,
        ):
            return False
        # If two executors describe one tool differently, the more dangerous description holds.
        offers = [(member.backend or "", spec) for member in members for spec in member.tools]
        offers.sort(key=lambda offer: (_EFFECTS.index(offer[1].effects), not offer[1].repeatable))
        for name, (backend, spec) in {spec.name: (backend, spec) for backend, spec in offers}.items():
            if self._tools.get(name) != (backend, spec):
                await policy.put_tool(connection, backend, spec)
                self._tools[name] = backend, spec
        tools = {name: self._with_refusal(backend, spec) for name, (backend, spec) in self._tools.items()}
        self._made = dict(registry.tools)
        made = {name: spec for name, spec in self._made_specs(registry).items() if name not in tools}
        tools |= made | {name: self._with_refusal("", spec) for name, spec in LEDGER_TOOLS.items()}
        has_met_tools = any(backend == TOOLS_BACKEND for backend, _ in self._tools.values())
        self.view = FleetView(members, tools, has_met_tools, complete, lost, frozenset(made))
        return True

    def _made_specs(self, registry: Registry) -> dict[str, ToolSpec]:
        deleted = {
            name: tool.spec.model_copy(update={"refusal": f"the tool {name} was deleted"})
            for name, tool in registry.deleted_tools.items()
        }
        return deleted | {name: self._with_refusal("python", tool.spec) for name, tool in registry.tools.items()}

    def _with_refusal(self, backend: str, spec: ToolSpec) -> ToolSpec:
        refusal = refusal_of(spec.name, self._disabled) or refusal_of(backend, self._disabled)
        return spec.model_copy(update={"refusal": refusal}) if refusal else spec
