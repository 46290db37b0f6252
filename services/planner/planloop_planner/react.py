"""ReAct: one action at a time, each a step in the ledger, chosen with the recorded results in view."""

import json
import re
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Answered, Planned
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import Reference, parse, text_of
from planloop_contracts.tools import ToolSpec
from planloop_contracts.validation import validate_plan
from planloop_planner.case import STALLED, Case, Schema, object_of
from planloop_planner.draft import fresh_id, read_steps, result_of, with_args
from planloop_planner.fixes import has_effects
from planloop_planner.instructions import spell_out
from planloop_planner.omissions import omission_warnings
from planloop_planner.replanning import same_action
from planloop_planner.schema import plan_schema
from planloop_planner.situation import Situation, brief, is_taught
from planloop_runtime.prompts import load_prompt

NAME = "react"
_FINISH, _GIVE_UP = "finish", "give_up"
_RESULT_CHARACTERS = 700
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


async def next_action(case: Case) -> Planned | Answered:
    turn = _Turn(case, await case.situation())
    answer = await case.ask_until_sound(load_prompt(__package__, NAME), turn.describe(), turn.schema, turn.read)
    if isinstance(answer, PlanloopError):
        raise answer
    return answer


class _Turn:
    def __init__(self, case: Case, situation: Situation) -> None:
        self.case, self.request, self.situation, self.done = case, case.request, situation, case.finished
        self.appends = self.request.reason == "continue"
        self.kept = self.request.plan.steps if self.appends and self.request.plan else self.done
        self.id = fresh_id(f"step{len(self.kept) + 1}", [step.id for step in self.kept])
        self.repeated: set[str | None] = set()
        is_unwritten = situation.wording.must_write and not any(has_effects(step, situation) for step in self.done)
        self.may_finish = bool(self.done) and not is_unwritten

    def describe(self) -> str:
        request = self.request
        lines = [_signature(tool) for tool in self.situation.offered if is_taught(tool)]
        lines += [self.situation.describe(), *(f"Change it so: {brief(said, 600)}" for said in request.comments)]
        for step in self.done:
            result = brief(request.results[step.id].text.replace("\n", " | "), _RESULT_CHARACTERS) or "(done)"
            lines += [f"Did {self._action(step)}", f"{result_of(step.id)} = {result}"]
        for failure in request.failures[-3:]:
            lines += [f"Failed {self._action(failure.step)}", f"Error: {brief(failure.error.message, 300)}"]
            lines += [f"Lesson: {brief(failure.diagnosis, 300)}"] if failure.diagnosis else []
        return "\n".join(lines)

    def _action(self, step: Step) -> str:
        args = (text_of(value).replace(self.situation.goal_template, "{{goal}}") for value in step.args.values())
        return f"{step.tool}({brief(', '.join(args), 240)})"

    def schema(self) -> Schema:
        whole = plan_schema(self.situation)
        steps = [step["properties"] for step in whole["properties"]["steps"]["items"]["anyOf"]]
        actions = [object_of(tool=step["tool"], args=step["args"]) for step in steps]
        if self.may_finish:
            # A small model that is told of a repeat repeats it again, so the tool is taken away.
            is_last_turn = self.appends and self.request.continuations_left <= 1
            fresh = [each for each in actions if not self.repeated & set(each["properties"]["tool"]["enum"])]
            actions = [_ending(_FINISH, "answer"), *([] if is_last_turn else fresh)]
        if self.request.failures:
            actions.append(_ending(_GIVE_UP, "reason"))
        schema = object_of(thought={"type": "string", "maxLength": 200}, action={"anyOf": actions})
        return schema | {key: whole[key] for key in whole.keys() & {"$defs"}}

    def read(self, reply: dict[str, Any]) -> Planned | Answered | PlanloopError:
        """Only the action is taken: whatever else the reply claims to have seen or done is dropped."""
        action = reply.get("action")
        if not isinstance(action, dict) or not isinstance(args := action.get("args", {}), dict):
            raise PlanloopError("bad_output", "it needs an action, with a tool and its args")
        if action.get("tool") == _GIVE_UP:
            return PlanloopError("no_plan", f"the model gave up: {brief(text_of(args.get('reason', '')), 400)}")
        if action.get("tool") == _FINISH:
            return self._finish(text_of(args.get("answer", "")).strip())
        step = self._step(action.get("tool"), args)
        if any(self._repeats(step, other) for other in (*self.done, *(past.step for past in self.request.failures))):
            self.repeated.add(step.tool)
            raise PlanloopError(STALLED, f"it repeats {self._action(step)}, which was tried already")
        title = brief(text_of(reply.get("thought", "")), 200) or step.title
        return self._planned(step.model_copy(update={"title": title}), final=False)

    def _repeats(self, step: Step, other: Step) -> bool:
        """The same request to `ask` is new only with material that is not its own earlier replies."""
        if not step.tool == other.tool == "ask":
            return same_action(step, other)
        requests = {text_of(each.args.get("prompt", "")).rpartition("\n\n")[2] for each in (step, other)}
        material = {done.id for done in self.done if done.tool != "ask"} & set(step.steps_read())
        return len(requests) == 1 and material <= set(other.steps_read())

    def _step(self, tool: Any, args: dict[str, Any]) -> Step:
        (step,) = read_steps(json.dumps({"steps": [{"id": self.id, "tool": tool, "args": args}]}), self.situation.goal)
        if step.tool == "ask" and not {done.id for done in self.done} & set(step.steps_read()):
            seen = [result_of(done.id) for done in self.done if not has_effects(done, self.situation)]
            step = with_args(step, prompt=" ".join([text_of(step.args.get("prompt", "")), *seen]))
        # A step sees the files of those that it needs.
        needed = {name for done in self.done for name in (*done.needs, *done.steps_read())}
        needs = [done.id for done in self.done if done.id not in needed]
        return spell_out([*self.done, step], self.situation)[-1].model_copy(update={"needs": needs})

    def _planned(self, step: Step, final: bool, warnings: list[str] | None = None) -> Planned:
        whole = Plan(steps=[*self.kept, step])
        validate_plan(whole, self.situation.tools, self.request.inputs, self.case.settings)
        plan = Plan(steps=[step]) if self.appends else whole
        return Planned(plan=plan, final=final, strategy=NAME, warnings=warnings or [])

    def _finish(self, text: str) -> Planned | Answered:
        if not self.may_finish:
            lack = "the file that the goal asks for is not written yet" if self.done else "no action has run yet"
            raise PlanloopError("invalid_plan", f"it finishes, but {lack}")
        if not text:
            raise PlanloopError("invalid_plan", "it finishes with no answer")
        parts, last = parse(text), self.kept[-1].id
        result = self.request.results.get(last) if self.appends else None
        warnings = omission_warnings(Plan(steps=self.done), self.situation)
        if result and (parts == [Reference(last)] or text == result.text.strip()):
            return Answered(warnings=warnings)
        warnings += self._doubts("".join(part for part in parts if isinstance(part, str)))
        if self.appends and not self.request.checked and all(isinstance(part, str) for part in parts):
            return Answered(answer="".join(map(str, parts)), warnings=warnings)
        # As a step, an answer can quote whole results, and can fail a check without taking one of them down.
        step = self._step("echo", {"text": text}).model_copy(update={"title": "Give the answer"})
        return self._planned(step, final=True, warnings=warnings)

    def _doubts(self, answer: str) -> list[str]:
        sources = " ".join([self.situation.goal, *(result.text for result in self.request.results.values())])
        known = {float(number.replace(",", "")) for number in _NUMBER.findall(sources)}
        for number in _NUMBER.findall(answer):
            places = len(number.partition(".")[2])
            if not any(round(each, places) == float(number.replace(",", "")) for each in known):
                return [f"The answer gives {number}, which is in neither the goal nor any step's result."]
        return []


def _ending(name: str, argument: str) -> Schema:
    return object_of(tool={"enum": [name]}, args=object_of(**{argument: {"type": "string", "minLength": 1}}))


def _signature(tool: ToolSpec) -> str:
    return f"Tool {tool.name}({', '.join(tool.parameters.get('required', []))}): {brief(tool.description, 160)}"
