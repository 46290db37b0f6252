"""What one ended task adds to its project's memory. Learning from it twice changes nothing."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from itertools import pairwise
from typing import Any

from planloop_contracts.base import Problem
from planloop_contracts.endpoints import Nothing
from planloop_contracts.events import ReplanEvent
from planloop_contracts.improvement import LIST_TOOLS
from planloop_contracts.jobs import Failure, Lesson, ReviewRequest
from planloop_contracts.memory import KNOWN, Dependencies, Memory, MemoryKind
from planloop_contracts.task import Status
from planloop_contracts.tools import ToolSpec
from planloop_memory.corrections import correction_ids, forget_correction, heeds, split_correction
from planloop_memory.dependencies import contents_of, dependencies_of
from planloop_memory.recall import MemoryStore, memory_id, template_id
from planloop_reflection.causes import cause_of, general_advice, known_advice
from planloop_reflection.examples import keep_examples
from planloop_reflection.story import Story, actions_of, outline_of
from planloop_reflection.templates import reusable_plan
from planloop_runtime.inference.client import Model
from planloop_runtime.records import Records
from planloop_runtime.service import Service

_TEXT_LENGTH = 1000
_KEPT_OUTCOMES = 20
_RESULTS_LAST = timedelta(days=1)
"""An answer can depend on the date, which no file shows."""


class Learner:
    def __init__(self, service: Service, request: ReviewRequest, family: list[Story]) -> None:
        """It learns from the first of the `family`, which holds the tasks that this one started too."""
        story = family[0]
        self._service = service
        self._bus = service.bus
        self._store = MemoryStore(Records(service.bus))
        self._tools: dict[str, ToolSpec] = {}
        self._request = request
        self._family = family
        self._story = story
        self._task = story.task
        goal = story.created.request
        self._goal_id = template_id(goal.project, story.goal, goal.constraints, goal.read_only, goal.inputs)
        self._dependencies = Dependencies()
        self._went_well = story.task.outcome == "done" and story.rated is not False
        self._reused = bool(story.plans) and story.plans[0].strategy == KNOWN

    async def learn(self) -> None:
        await self._find_dependencies()
        await self._give_credit()
        if self._request.protected:
            return
        await self._keep_episodes()
        await keep_examples(self._store, self._story)
        await self._keep_plan_and_result()
        # A rating is also of the work that the task handed on.
        if rating := self._task.rating:
            for story in self._family[1:]:
                child = Learner(self._service, self._request, [story.unless_rated(rating), *self._family])
                await child._find_dependencies()
                await child._keep_plan_and_result()

    async def from_failure(self, error: Problem, failure: Failure | None, cause: str, advice: str) -> Lesson | None:
        """One goal has one such lesson. A later failure revises it."""
        failed = (failure.step.tool or "", error.code) if failure else None
        if self._request.protected:
            if self._task.parent:
                return None
            cause, advice = f"It failed ({error.code}).", known_advice(error) or general_advice(failure)
        new = self._memory("lesson", memory_id(self._goal_id, "lesson"), advice, cause=cause, failed=failed)
        return await self._keep_lesson(new)

    async def from_rating(self, model: Model) -> Lesson | None:
        if (rating := self._task.rating) is None:
            return None
        task, correction = self._task, (rating.correction or "").strip()
        key, corrected = correction_ids(task.id)
        await forget_correction(self._store, task.id)
        if self._request.protected:
            return None
        correction, parts = correction[:_TEXT_LENGTH], None
        # A task that brought its own plan and asked no model is not shown to one now.
        if correction and (self._request.planned_by_model or task.usage.tokens):
            parts = await split_correction(model, correction, self._story.goal)
        # What could not be split holds for this goal on these files alone.
        if correction and (parts is None or parts.answer or not parts.rule):
            answer = (parts.answer or None) if parts else None
            text = answer if answer and parts and parts.rule else correction
            until = task.updated_at + _RESULTS_LAST if self._reaches_outside() else None
            await self._put(self._memory("result", corrected, text, source="person", answer=answer, lasts_until=until))
        cause = f"A person rated the result {'good' if rating.good else 'bad'}."
        if parts and parts.rule:
            return await self._keep_lesson(self._memory("rule", key, parts.rule, cause=cause, source="person"))
        if rating.good or task.plan is None:
            return None
        advice = f"A person found the result of {outline_of(task.plan.all_steps)} wrong. Look for a better way."
        return await self._keep_lesson(self._memory("lesson", key, advice, cause=cause))

    async def _find_dependencies(self) -> None:
        task, snapshot = self._task, self._story.created.origin.snapshot
        self._tools = {tool.name: tool for tool in (await self._bus.request(LIST_TOOLS, Nothing())).tools}
        if task.plan is None:
            # The planner answered from what it saw of the whole folder.
            found = Dependencies(open_ended=True)
            self._dependencies = found.model_copy(update={"contents": contents_of(found, snapshot)})
            return
        created = {each.path: each.after.digest for each in task.files if each.after and not each.before}
        found = await dependencies_of(self._bus, task.plan, self._story.goal, snapshot, created, self._tools)
        # A tool may have read files that its step does not name, and one of those may become protected.
        cited = [source.path for source in task.sources if source.path in snapshot and found.open_ended]
        self._dependencies = found.model_copy(update={"files": list(dict.fromkeys([*found.files, *cited]))})

    async def _keep_plan_and_result(self) -> None:
        task, is_planned = self._task, any(plan.author == "planner" for plan in self._story.plans)
        # A follow-up's steps see the conversation too, so its work does not follow from its goal alone.
        stands_alone = self._story.goal == task.goal.strip()
        # Nor does work under a rule or a skill, which may be gone by the next time.
        is_guided = self._story.rated is not False and any(each.rules or each.skills for each in task.evidence)
        if is_planned and task.outcome == "done" and stands_alone and not is_guided:
            await self._keep_template()
            await self._keep_result()

    async def _give_credit(self) -> None:
        task = self._task
        if task.status == Status.CANCELLED and not (task.error and task.error.code == "rejected"):
            return
        errors = {(failure.step.tool, failure.error.code) for failure in self._request.failures}
        unchanged = reusable_plan(self._story, self._tools) is not None

        def credited(old: Memory | None) -> Memory | None:
            if old is None or (old.kind == "template" and not self._reused):
                return None
            helped = self._went_well and (unchanged if old.kind == "template" else old.failed not in errors)
            return self._with_outcome(old, helped and heeds(task.answer or "", old))

        for kind, key in await self._store.used_by(task.id):
            await self._store.change(kind, task.project, key, credited)

    async def _keep_episodes(self) -> None:
        reasons = {event.from_version: event for event in self._story.events(ReplanEvent)}
        failures = iter(self._request.failures)
        failure_of = {version: next(failures, None) for version, event in reasons.items() if event.error}
        for old, new in pairwise(self._story.plans):
            before = actions_of(old.plan)
            steps = [step for step in new.plan.all_steps if step.action not in before] or new.plan.all_steps
            episode = partial(self._memory, "episode", memory_id(self._task.id, new.version))
            if failure := failure_of.get(old.version):
                cured = self._went_well and new.version == self._task.plan_version
                tools = list(dict.fromkeys(step.tool for step in steps if step.tool))
                # The same tool tells nothing by its name; the diagnosis says what changed.
                how = f" {failure.diagnosis}" if failure.step.tool in tools and failure.diagnosis else ""
                text = f"{' and '.join(tools) or 'A sub-task'} {'cured' if cured else 'did not cure'} this error.{how}"
                failed, cause = (failure.step.tool or "", failure.error.code), cause_of(failure.error, failure)
                await self._put(episode(text, cause=cause, failed=failed, cured_by=tools if cured else []))
            elif (event := reasons.get(old.version)) and event.comment:
                await self._put(episode(f"A person asked for this change: {event.comment}", source="person"))
            elif new.author == "human":
                await self._put(episode(f"A person changed the plan to use {outline_of(steps)}.", source="person"))

    async def _keep_template(self) -> None:
        first, rated = reusable_plan(self._story, self._tools), self._story.rated
        if first is None or (rated is None and (self._reused or self._story.doubts)):
            return
        turn = {"plan": first.plan, "final": first.final, "wanted": first.wanted}
        new = self._memory("template", self._goal_id, outline_of(first.plan.all_steps), **turn)
        await self._settle(
            self._with_outcome(new, self._went_well), lambda old: actions_of(old.plan) == actions_of(first.plan)
        )

    async def _keep_result(self) -> None:
        task = self._task
        if not task.answer or self._reaches_outside():
            return
        if self._story.rated is None and (self._story.doubts or await self._was_told_the_answer()):
            return
        key, until = memory_id(self._goal_id, "result"), task.created_at + _RESULTS_LAST
        new = self._memory("result", key, task.answer, lasts_until=until)
        await self._settle(new, lambda old: old.text == new.text)

    async def _was_told_the_answer(self) -> bool:
        """Its result would then be a copy of a correction, and stay when that is forgotten."""
        uses = [use for story in self._family for use in await self._store.used_by(story.task.id)]
        told = [each for kind, key in uses if kind == "result" for each in await self._store.find(kind, key=key)]
        return any(each.is_corrected_answer for each in told)

    async def _settle(self, new: Memory, is_the_same: Callable[[Memory], bool]) -> None:
        """What was rated bad stays withdrawn, however often it comes again, until a person rates it good."""
        rated = self._story.rated

        def revise(old: Memory | None) -> Memory | None:
            if old and not is_the_same(old):
                return None if rated is False else new
            if old and old.withdrawn and rated is None:
                return None
            outcomes = (old.outcomes if old else {}) | new.outcomes
            return new.model_copy(update={"withdrawn": rated is False, "outcomes": outcomes})

        await self._store.change(new.kind, new.project, new.id, revise)

    async def _keep_lesson(self, new: Memory) -> Lesson:
        def revise(old: Memory | None) -> Memory:
            return new.model_copy(update={"outcomes": old.outcomes}) if old and old.text == new.text else new

        stored = await self._store.change(new.kind, new.project, new.id, revise)
        assert stored
        return Lesson(key=new.id, version=stored.version, cause=new.cause or "", advice=new.text)

    async def _put(self, new: Memory) -> None:
        await self._store.change(new.kind, new.project, new.id, lambda _: new)

    def _reaches_outside(self) -> bool:
        """Itself or through a child task. Nothing shows when such a result goes stale."""
        steps = [step for story in self._family for plan in story.plans for step in plan.plan.all_steps]
        specs = [self._tools.get(step.tool) for step in steps if step.tool]
        return any(spec is None or spec.effects == "outside" or spec.pool for spec in specs)

    def _with_outcome(self, memory: Memory, helped: bool) -> Memory:
        outcomes = [*(memory.outcomes | {self._task.id: helped}).items()]
        return memory.model_copy(update={"outcomes": dict(outcomes[-_KEPT_OUTCOMES:])})

    def _memory(self, kind: MemoryKind, key: str, text: str, **details: Any) -> Memory:
        task = self._task
        return Memory(
            id=key,
            kind=kind,
            project=task.project,
            task_id=task.id,
            goal=self._story.goal,
            text=text if len(text) <= _TEXT_LENGTH else f"{text[:_TEXT_LENGTH]} [...]",
            dependencies=self._dependencies,
            **details,
        )
