"""Which of a task's queries become examples. A wrong example harms later answers, so most do not."""

from functools import partial

from planloop_contracts.memory import Dependencies, Memory
from planloop_memory.recall import MemoryStore, memory_id
from planloop_reflection.story import Story


async def keep_examples(store: MemoryStore, story: Story) -> None:
    """Keeps what a person confirmed or two methods agreed on, and withdraws what a person rated bad."""
    task, rated = story.task, story.rated
    # A child's evidence is its parent's too, and only the parent shows how the whole ended.
    is_sound = task.outcome == "done" and not story.doubts and not task.parent
    for evidence in task.evidence:
        if not ((asked := evidence.asked) and evidence.query):
            continue
        if rated is not None or (is_sound and asked.cross_checked):
            new = Memory(
                id=memory_id(task.project, "example", asked.question, asked.shapes),
                kind="example",
                project=task.project,
                task_id=task.id,
                goal=asked.question,
                text=evidence.query,
                source="person" if rated else "run",
                withdrawn=rated is False,
                dependencies=Dependencies(files=evidence.files, tables=asked.shapes),
            )
            await store.change("example", task.project, new.id, partial(_in_place_of, new))


def _in_place_of(new: Memory, old: Memory | None) -> Memory | None:
    """A question has one example. Agreement never overrules what a person said of a query."""
    if old is None or new.source == "person":
        return new
    if new.withdrawn:
        return new if old.text == new.text else None
    return new if old.retired and old.text != new.text else None
