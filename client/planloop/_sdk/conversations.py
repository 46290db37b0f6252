"""Conversations, and the projects that hold them."""

from pathlib import Path

from planloop._sdk import record, submission
from planloop._sdk.link import Link, new_id
from planloop_contracts import agent_queries as q
from planloop_contracts import endpoints
from planloop_contracts.agent_queries import ProjectView
from planloop_contracts.base import PlanloopError
from planloop_contracts.browsing import LIST_PROJECT_USE, ProjectUse, Window
from planloop_contracts.conversations import Conversation, ConversationSummary
from planloop_contracts.endpoints import ListQuery
from planloop_contracts.goal import Goal
from planloop_contracts.task import Task

_ALL = 100_000


class Conversations:
    def __init__(self, link: Link) -> None:
        self._link = link

    @staticmethod
    def new_id() -> str:
        """For a goal's `conversation`. The conversation begins with the first goal that has it."""
        return new_id()

    async def all(self, project: str | None = None, limit: int = 50) -> list[ConversationSummary]:
        """The latest first."""
        query = q.ConversationsQuery(project=project, limit=limit)
        return (await self._link.ask(q.LIST_CONVERSATIONS, query)).conversations

    async def get(self, conversation: str, limit: int = 200) -> Conversation:
        """With its latest turns."""
        return await self._link.ask(q.GET_CONVERSATION, q.ConversationQuery(id=conversation, limit=limit))

    async def resume(self, conversation: str, goal: Goal | str, *, yes: bool = False) -> Task:
        """Submits a follow-up in the conversation's project, and on its folder if that is on this machine."""
        known = await self.get(conversation, limit=1)
        goal = Goal(goal=goal) if isinstance(goal, str) else goal
        goal = goal.model_copy(update={"conversation": known.id, "project": known.project})
        folder = known.folder if known.folder and known.folder.node == self._link.settings.node else None
        return await submission.submit(self._link, goal, folder, yes=yes)

    async def export(self, conversation: str, path: str | Path) -> None:
        """Writes its transcript, and each of its tasks' records, to a new zip archive."""
        whole = await self.get(conversation, _ALL)
        await record.export_many(self._link, [turn.task_id for turn in whole.turns], _documents(whole, ""), Path(path))


class Projects:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def all(self, limit: int = 1000) -> list[ProjectUse]:
        return (await self._link.ask(LIST_PROJECT_USE, Window(limit=limit))).projects

    async def get(self, project: str) -> ProjectView:
        """Its conversations, the teams that have worked in it, and their folders."""
        view = await self._link.ask(q.GET_PROJECT, q.ProjectQuery(project=project))
        if not (
            view.folders or (await self._link.ask(endpoints.LIST_TASKS, ListQuery(project=project, limit=1))).tasks
        ):
            raise PlanloopError("not_found", f"there is no project {project}")
        return view

    async def resume(self, project: str, goal: Goal | str, *, yes: bool = False) -> Task:
        """Submits a follow-up to its latest conversation."""
        if not (conversations := (await self.get(project)).conversations):
            raise PlanloopError(
                "not_found", f"the project {project} has no conversation; start one with --conversation"
            )
        return await Conversations(self._link).resume(conversations[0].id, goal, yes=yes)

    async def export(self, project: str, path: str | Path) -> None:
        """Writes its tasks' records, its conversations, teams and folders to a new zip archive."""
        view = await self.get(project)
        documents = {"project.json": view.model_dump_json(indent=2)}
        for summary in view.conversations:
            whole = await Conversations(self._link).get(summary.id, _ALL)
            documents |= _documents(whole, f"conversations/{summary.id}/")
        tasks = (await self._link.ask(endpoints.LIST_TASKS, ListQuery(project=project, limit=_ALL))).tasks
        files = {f"folders/{name}/{p}": entry for name, held in view.folders.items() for p, entry in held.items()}
        await record.export_many(self._link, [t.id for t in tasks if not t.parent], documents, Path(path), files)


def transcript(conversation: Conversation) -> str:
    parts = []
    for turn in conversation.turns:
        ending = f"({turn.status}{f': {turn.error.message}' if turn.error else ''})"
        reply = ending if turn.answer is None else turn.answer
        parts += [f"## You, {turn.created_at.astimezone():%Y-%m-%d %H:%M}", turn.goal]
        parts += [f"## {turn.agent or 'planloop'}, task {turn.task_id}", reply]
        parts += [f"Files: {', '.join(turn.files)}"] if turn.files else []
    return "\n\n".join(parts) + "\n"


def _documents(conversation: Conversation, folder: str) -> dict[str, str]:
    written = conversation.model_dump_json(indent=2)
    return {f"{folder}conversation.json": written, f"{folder}conversation.md": transcript(conversation)}
