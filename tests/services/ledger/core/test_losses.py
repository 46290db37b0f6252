from planloop_contracts.task import Status
from tests.support.core import World, output, step


def test_a_loss_is_asked_about_though_the_overwrite_was_approved():
    world = World()
    world.save_plan(step("save", "write", path="book.xlsx"), paths=["book.xlsx"])
    task = world.submit(plan="saved", autonomy=2, files=["book.xlsx"])
    task.do("save", output(changes={"book.xlsx": "new"}).model_copy(update={"losses": {"book.xlsx": ["12 formulas"]}}))
    assert "book.xlsx loses 12 formulas" in [concern.message for concern in task.request.concerns]
    task.approve()
    assert task.status == Status.COMPLETED
