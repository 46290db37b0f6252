from planloop_executor.tools.compare import compare_files
from tests.support.steps import call, make_step


async def test_lines_are_matched_whatever_their_order_and_line_ends(tmp_path):
    step = make_step(tmp_path, {"a.csv": "pet,kg\r\nRex,30\r\nTom,4\r\n", "b.csv": "pet,kg\nTom,5\n\nRex,30"})
    assert (await call(compare_files, step, first="a.csv", second="b.csv")).decode().split("\n\n") == [
        "Columns: pet,kg",
        "In both files (1):\nRex,30",
        "In a.csv but not in b.csv (1):\nTom,4",
        "In b.csv but not in a.csv (1):\nTom,5",
    ]
    assert [source.path for source in step.sources] == ["a.csv", "b.csv"]
