"""Everything beside a task's own events that a decision may depend on."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from planloop_contracts import subjects
from planloop_contracts.fleet import Heartbeat, models_for
from planloop_contracts.inference import ModelInfo, Reach, Role, Tier
from planloop_contracts.limits import Limits
from planloop_contracts.plan import Engine, Plan
from planloop_contracts.policy import SavedPlan
from planloop_contracts.strategies import PlanningRules
from planloop_contracts.task import Blocker
from planloop_contracts.team_tools import LEDGER_TOOLS
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core.registry import Registry
from planloop_ledger.core.state import Route

TOOLS_BACKEND = "tools"
_NO_MODEL = (
    "no model is available. Install planloop with its `llamacpp` extra, or name a model server under `executors` in "
    "config.yaml, and then run `planloop down`. A goal that brings its own plan (--plan) needs no model"
)


class Rules(Limits, PlanningRules):
    """The settings that bear on decisions."""

    max_autonomy: int = 4
    publisher_autonomy: int = 2
    max_replans: int = 3
    step_timeout_seconds: float = 600
    protected: list[str] = []
    trust_after: int | None = None
    model_tier: Tier = "local"
    install_unasked_gb: float = 8
    roles: dict[Role, str] = {}


@dataclass
class Policy:
    plans: dict[str, SavedPlan] = field(default_factory=dict)
    """The newest version of each."""
    clean_approvals: dict[tuple[str, str], int] = field(default_factory=dict)
    """By project and kind of step."""
    registry: Registry = field(default_factory=Registry)

    def recipes_of(self, project: str) -> list[SavedPlan]:
        return [saved for saved in self.plans.values() if saved.project == project]


@dataclass(frozen=True)
class FleetView:
    members: Collection[Heartbeat] = ()
    tools: Mapping[str, ToolSpec] = field(default_factory=dict)
    """Every tool that was ever announced."""
    has_met_tools: bool = True
    complete: bool = True
    """False while the ledger is too new to have heard from everyone."""
    lost_a_model: bool = False
    """A model executor went away so lately that it is probably restarting."""
    made: Collection[str] = ()
    """The tools that agents made. They run wherever `python` does."""
    _placed: dict[tuple[Route, Reach], str | Blocker] = field(default_factory=dict)
    _queues: dict[Route, str | Blocker] = field(default_factory=dict, init=False)

    def slots(self, queue: str) -> int:
        return sum(member.queues.get(queue, 0) for member in self.members)

    def tools_among(self, allowed: list[str] | None) -> Mapping[str, ToolSpec]:
        return {name: spec for name, spec in self.tools.items() if allowed is None or name in allowed}

    def titles_in(self, plans: Iterable[Plan]) -> dict[str, str]:
        specs = (self.tools.get(step.tool or "") for plan in plans for step in plan.all_steps)
        return {spec.name: spec.guide.title for spec in specs if spec and spec.guide.title}

    def live_tools(self) -> list[ToolSpec]:
        live = {tool.name: tool for member in self.members for tool in member.tools}
        live |= {name: self.tools[name] for name in (*LEDGER_TOOLS, *self.made) if name in self.tools}
        return [tool for name, tool in live.items() if not self.tools.get(name, tool).refusal]

    def place(self, route: Route, reach: Reach) -> str | Blocker:
        """The queue for such a job, or what keeps it from having one."""
        if (route, reach) not in self._placed:
            self._placed[route, reach] = (route.uses_model and self._lacks_model(route, reach)) or self.queue_of(route)
        return self._placed[route, reach]

    def queue_of(self, route: Route) -> str | Blocker:
        """The same, whether or not there is a model for it."""
        if route not in self._queues:
            self._queues[route] = self._queue(route, Engine.named(route.engine).node if route.kind == "step" else None)
        return self._queues[route]

    def _queue(self, route: Route, node: str | None) -> str | Blocker:
        if route.kind in ("diagnose", "evaluate"):
            return subjects.REVIEW_QUEUE if self.slots(subjects.REVIEW_QUEUE) else _no_executor("reflection is down")
        if route.kind == "plan" and not self.slots(subjects.PLAN_QUEUE):
            return _no_executor("no planner is running")
        tool = "python" if route.tool in self.made else route.tool
        for member in self.members:
            specs = {tool.name: tool for tool in member.tools}
            if member.pool and node in (None, member.node) and set(route.folders) <= set(member.folders):
                only_at = member.node if route.folders else node
                if tool in specs:
                    spec = specs[tool or ""]
                    return subjects.step_queue(spec.pool or member.pool, spec.sandboxed, only_at)
                if route.tool is None and member.backend == TOOLS_BACKEND:
                    chores = subjects.step_queue(member.pool, route.sandboxed, only_at)
                    return subjects.PLAN_QUEUE if route.kind == "plan" else chores
        if route.folders:
            with_tool = f" and the tool {route.tool}" if route.tool else ""
            which = f"the node {node} does not offer" if node else "no node offers"
            return _no_executor(f"{which} the folder {' and '.join(route.folders)}{with_tool}")
        if node and all(member.node != node for member in self.members):
            return _no_executor(f"waiting for the node {node}, which is not connected")
        if route.tool is None:
            return _no_executor("no tools executor is running")
        return _no_executor(f"no executor {f'on the node {node} ' if node else ''}offers the tool {route.tool}")

    def _lacks_model(self, route: Route, reach: Reach) -> Blocker | None:
        engine = Engine.named(route.engine)
        role: Role = "plan" if route.kind == "plan" else "execute"
        # A model that the user chose for the role is asked about, and not passed over.
        for wanted in (Engine.named(route.engine or dict(reach.pins).get(role)), engine):
            if models_for(self.members, wanted, reach):
                return None
            if absent := models_for(self.members, wanted, Reach(reach.tiers)):
                return _needs_install(min((model for _, model in absent), key=lambda model: model.download_bytes))
        if engine.node and all(member.node != engine.node for member in self.members):
            return _no_executor(f"waiting for the node {engine.node}, which is not connected")
        statuses = [member.inference for member in self.members if member.inference]
        problems = [status.problem for status in statuses if status.problem]
        if unusable := [status.unusable[engine.model or ""] for status in statuses if engine.model in status.unusable]:
            message = f"the engine {route.engine} is not available: {unusable[0]}"
        elif problems:
            message = f"no model is available: {'; '.join(problems)}"
        elif dearer := models_for(self.members, engine, Reach(("free", "paid"))):
            message = (
                f"no model is available in the tiers that this task may use ({', '.join(reach.tiers)}). The setting "
                f"model_tier or protected files keep it from {dearer[0][1].name}, which is {dearer[0][1].tier}"
            )
        elif statuses and route.engine:
            offered = models_for(self.members, Engine(), Reach(reach.tiers))
            names = ", ".join(f"{member.backend}/{model.name}@{member.node}" for member, model in offered[:20])
            message = f"no model matches the engine {route.engine} (there are: {names})"
        else:
            message = "waiting for a model executor to come back" if self.lost_a_model else _NO_MODEL
        return Blocker(code="no_model", message=message, needs_person=not self.lost_a_model)


def _needs_install(model: ModelInfo) -> Blocker:
    message = (
        f"{model.name} is not installed, and its download of {model.download_bytes / 1e9:.1f} GB is more than the "
        "setting install_unasked_gb allows. Agree with `planloop approve` and the task's id, or raise the setting"
    )
    return Blocker(code="model_install", message=message, needs_person=True)


def _no_executor(message: str) -> Blocker:
    return Blocker(code="no_executor", message=message, needs_person=False)


@dataclass(frozen=True)
class Context:
    now: datetime
    rules: Rules
    fleet: FleetView
    policy: Policy
    has_room: bool = True
    """Whether a pending task may begin."""
    reaches: dict[tuple[Tier, bool], Reach] = field(default_factory=dict, init=False, compare=False)
    """A cache."""
