import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes
from planloop_executor.tools.code.python import python
from tests.support.steps import call, make_step

AWKWARD = "'\"\"\"''' \\n\n{x} %s {{a}} \udcff\0 __reference_0__"


@pytest.mark.parametrize(
    "expression",
    [
        "'<' + {{a}} + '>'",
        '"<{{a}}>"',
        "'''<{{a}}>'''  # {{a}}",
        "r'<{{a}}' '>'",
        "f'{chr(60)}{{a}}>'",
        "f'<{{{a}}}>'",
        "'%s{{a}}>' % '<'",
        "'{}{{a}}>'.format('<')",
        "b'<{{a}}>'.decode(errors='surrogateescape')",
    ],
)
async def test_a_reference_is_a_value_wherever_it_stands(tmp_path, expression):
    printed = await call(python, make_step(tmp_path), {"a": AWKWARD}, code=f"x = {expression}\nprint(x)")
    assert printed == as_bytes(f"<{AWKWARD}>\n")


async def test_fields_keep_their_types_and_large_values_pass(tmp_path):
    results = {"a": '{"n": 2, "tags": ["x"]}', "big": "x" * 60_000_000}
    code = "print({{a.n}} + 1, {{a.tags}}[0], '{{a.tags}}', len({{big}}), end='\\n\\n')"
    assert await call(python, make_step(tmp_path), results, code=code) == b'3 x ["x"] 60000000\n'


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = '''{{a}}'''\nopen('new', 'w')\nimport json\njson.loads(x)", "line 4: json.loads(x)\njson.decoder.JSON"),
        ("x = 1\nif x print(x)", "line 2: if x print(x)\nSyntaxError"),
        ("exit(3)", "the code exited with status 3"),
    ],
)
async def test_a_failure_names_the_users_line_and_changes_nothing(tmp_path, code, message):
    step = make_step(tmp_path)
    with pytest.raises(PlanloopError) as raised:
        await call(python, step, {"a": "one\ntwo"}, code=code)
    assert raised.value.code == "python_error"
    assert raised.value.message.startswith(message)
    assert step.files.changes() == {}


async def test_changes_to_files_come_back(tmp_path):
    step = make_step(tmp_path, {"same": "1", "edit": "1", "gone": "1", "run.sh": "1", "helper.py": "N = 5"})
    code = """
import helper, os, py_compile
py_compile.compile("helper.py")
open("edit", "a").write(str(helper.N))
os.remove("gone")
os.chmod("run.sh", 0o755)
os.mkdir("out")
open("out/new", "w").write("new")
os.chmod("out", 0)
"""
    await call(python, step, code=code)
    changes = step.files.changes()
    assert sorted(changes) == ["edit", "gone", "out/new", "run.sh"]
    assert (await step.files.read("edit"), changes["gone"], changes["run.sh"].mode) == (b"15", None, 0o755)


async def test_pandas_draws_a_chart(tmp_path):
    step = make_step(tmp_path, {"t.csv": "x,y\n1,2\n2,5\n"})
    code = """
import os, pandas
table = pandas.read_csv("t.csv")
lent = os.listdir(os.environ["MPLCONFIGDIR"])
table.plot().figure.savefig("chart.png")
print(table.y.sum(), lent[0].startswith("fontlist"))
"""
    assert await call(python, step, code=code) == b"7 True"
    assert (await step.files.read("chart.png")).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("code", "replace", "replaced"),
    [
        ("open('a.txt', 'w').write('something else')", None, ["a.txt"]),
        ("open('a.txt', 'w').write(open('b.txt').read())", None, ["a.txt"]),
        ("open('a.txt', 'w').write('new'); print(open('a.txt').read())", None, ["a.txt"]),
        ("import os; open('new', 'w').write('new'); os.replace('new', 'a.txt')", None, ["a.txt"]),
        ("import os; os.remove('a.txt'); open('a.txt', 'a').write('new'); open('a.txt')", None, ["a.txt"]),
        ("from pathlib import Path; p = Path('a.txt').resolve(); p.write_text(p.read_text()[1:]); exit()", None, []),
        ("open('a.txt', 'w').write('new')", "a.txt", []),
        ("text = open('a.txt').read(); open('a.txt', 'w').write(text.upper())", None, []),
        ("open('a.txt', 'a').write('more')", None, []),
        ("import os; os.replace('b.txt', 'a.txt')", None, []),
    ],
)
async def test_a_file_that_is_overwritten_unread_is_reported(tmp_path, monkeypatch, code, replace, replaced):
    monkeypatch.setattr("planloop_executor.sandbox.working_copy.reads_are_visible", lambda _: False)
    step = make_step(tmp_path, {"a.txt": b"first", "b.txt": b"second"})
    await call(python, step, code=code, replace=replace)
    assert step.replaced == replaced
    assert step.files.changes().keys() <= {"a.txt", "b.txt"}
