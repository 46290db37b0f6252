import re
import time

import pytest
import sqlglot

from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import ChatMessage
from planloop_executor.support.voting import ask_and_vote
from planloop_executor.tools.files.tidying.hidden import seeks_hidden
from planloop_executor.tools.files.tidying.tool import tidy_files
from planloop_executor.tools.tables.changes.tool import change_table
from planloop_executor.tools.tables.changes.uses import FIRST_CHANGES
from planloop_runtime.inference.checked import Finding
from planloop_runtime.prompts import Prompt, load_prompt
from tests.support.replies import Replies
from tests.support.steps import call, make_step

STOCK = "item,price\ntea,2\njam,3\noil,7\n"
FOLDER = {"a/x.log": "one", "a/b/x.log": "one", "a/y.txt": "the lease", "z.txt": ""}


async def test_a_statement_needs_no_model_and_takes_references_as_values(tmp_path):
    step = make_step(tmp_path, {"stock.csv": STOCK, "in/new prices.csv": "item,price\njam,4\n"})
    sql = "UPDATE t SET price = n.price FROM new_prices n WHERE n.item = t.item; INSERT INTO t VALUES ('{{a}}', {{b}})"
    said = await call(
        change_table, step, {"a": "it's'); DELETE FROM t; --", "b": "1.5"}, path="stock.csv", statement=sql
    )
    assert await step.files.read("stock.csv") == b"item,price\ntea,2\njam,4\noil,7\nit's'); DELETE FROM t; --,1.5\n"
    assert said.decode().startswith("In stock.csv: added 1 row, changed 1 cell in 1 row. It has 4 rows now.")
    assert [source.path for source in step.sources] == ["stock.csv", "in/new prices.csv"]
    assert (step.evidence[0].rows_used, step.evidence[0].rows_total) == (1, 3)
    with pytest.raises(PlanloopError, match="exists already"):
        await call(change_table, step, path="stock.csv", statement="COPY t TO 'in/new prices.csv'")


async def test_the_model_hears_that_its_statement_matched_every_row(tmp_path):
    replies = Replies("DELETE FROM stock", "/* it's a delete */ DELETE FROM stock WHERE item = 'jam';")
    step = make_step(tmp_path, {"stock.csv": STOCK}, replies.model)
    await call(change_table, step, path="stock.csv", request="Marmelade weg")
    assert "matched all 3 rows" in replies.questions[1]
    assert await step.files.read("stock.csv") == b"item,price\ntea,2\noil,7\n" and not step.warnings


async def test_after_a_failed_try_a_sentence_whose_figures_the_gist_lacks_is_left_aside(tmp_path):
    request = "Drop what costs over 5. Never drop tea. We shut at 18."
    replies = Replies("DELETE FROM stock WHERE price > 18", "Drop the tea over 5.", "DELETE FROM stock WHERE price > 5")
    step = make_step(tmp_path, {"stock.csv": STOCK}, replies.model)
    await call(change_table, step, path="stock.csv", request=request)
    assert replies.questions[2].endswith("Drop what costs over 5. Never drop tea.")
    assert b"oil" not in await step.files.read("stock.csv") and '"We shut at 18."' in step.warnings[0]


async def test_a_rearranging_that_doubles_a_column_is_doubted(tmp_path):
    replies = Replies(
        *(f"CREATE OR REPLACE TABLE stock AS SELECT {each} FROM stock" for each in ("price, *", "price, item"))
    )
    step = make_step(tmp_path, {"stock.csv": STOCK}, replies.model)
    await call(change_table, step, path="stock.csv", request="price first")
    assert "has price already" in replies.questions[1] and (await step.files.read("stock.csv")).startswith(
        b"price,item\n"
    )


async def test_a_change_that_matches_no_row_is_no_success(tmp_path):
    replies = Replies(*["DELETE FROM stock WHERE item = 'jams'"] * 2)
    step = make_step(tmp_path, {"stock.csv": STOCK}, replies.model)
    said = await call(change_table, step, path="stock.csv", request="remove jams")
    assert "matched 0 rows" in replies.questions[1] and "'jam'" in replies.questions[1].partition("Hint")[2]
    assert step.nothing and not step.files.changes() and said.startswith(b"Nothing was changed")


@pytest.mark.parametrize(
    ("action", "query", "gone", "new"),
    [
        ("delete", "SELECT path FROM files WHERE date < now() - INTERVAL 30 DAY", ["z.txt"], []),
        ("delete", "SELECT max(path) FROM files GROUP BY digest HAVING count(*) > 1", ["a/x.log"], []),
        ("copy", "SELECT path, 'safe/' FROM files WHERE content LIKE '%lease%'", [], ["safe/y.txt"]),
        (
            "move",
            "SELECT path, folder || '/' || stem || '.md' FROM files WHERE suffix = '.txt'",
            ["a/y.txt", "z.txt"],
            ["a/y.md", "z.md"],
        ),
    ],
)
async def test_files_are_chosen_by_date_sameness_content_and_name(tmp_path, action, query, gone, new):
    step = make_step(tmp_path, FOLDER)
    old = {"modified_ns": time.time_ns() - 40 * 86400 * 10**9}
    step.files.manifest["z.txt"] = step.files.manifest["z.txt"].model_copy(update=old)
    await call(tidy_files, step, action=action, query=query)
    assert step.files.manifest.keys() == FOLDER.keys() - gone | set(new)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT path, 'Z.txt' FROM files WHERE name = 'y.txt'", "exists already"),
        ("SELECT path, 'z.txt/y' FROM files WHERE name = 'y.txt'", "is a file"),
        ("SELECT path, '../y' FROM files WHERE name = 'y.txt'", "outside the workspace"),
        ("SELECT name, 'c/' FROM files", "no file's path"),
    ],
)
async def test_a_move_that_would_lose_a_file_moves_none(tmp_path, query, cause):
    step = make_step(tmp_path, FOLDER)
    with pytest.raises(PlanloopError, match=cause):
        await call(tidy_files, step, action="move", query=query)
    assert not step.files.changes()


@pytest.mark.parametrize(
    ("condition", "seeks"),
    [
        ("name GLOB '.*'", True),
        ("lower(name) IN ('thumbs.db', '.ds_store')", True),
        ("suffix = '.tmp' OR path LIKE '%/.%'", True),
        ("starts_with(name, '.')", True),
        (r"regexp_matches(name, '^\.')", True),
        ("name NOT LIKE '.%' AND NOT starts_with(folder, '.')", False),
        ("folder = '.' AND suffix = '.log' AND name LIKE '%.log' AND right(name, 4) = '.log'", False),
    ],
)
def test_a_query_for_hidden_files_is_known_by_its_conditions(condition, seeks):
    assert seeks_hidden(sqlglot.parse_one(f"SELECT path, '.old/' FROM files WHERE {condition}", "duckdb")) == seeks


async def test_the_model_hears_of_a_collision(tmp_path):
    logs = "FROM files WHERE suffix = '.log'"
    replies = Replies(f"move: SELECT path, 'logs/' {logs}", f"move: SELECT path, 'logs/' || path {logs}")
    step = make_step(tmp_path, FOLDER, replies.model)
    said = await call(tidy_files, step, request="put the logs away")
    assert "would both become logs/x.log" in replies.questions[1]
    assert said == b"Moved 2 files:\na/b/x.log to logs/a/b/x.log\na/x.log to logs/a/x.log"


async def test_a_renaming_that_drops_the_folder_is_doubted(tmp_path):
    replies = Replies(*(f"move: SELECT path, {new} FROM files WHERE name = 'y.txt'" for new in ("'w'", "'a/w'")))
    step = make_step(tmp_path, FOLDER, replies.model)
    assert await call(tidy_files, step, request="call y w") == b"Moved 1 file:\na/y.txt to a/w"


@pytest.mark.parametrize(
    ("line", "depth", "gone"),
    [
        ("delete in a/, by nothing: SELECT path FROM files", "recursive", ["a/b/x.log", "a/x.log", "a/y.txt"]),
        ("delete in a/, by nothing: SELECT path FROM files", "non-recursive", ["a/x.log", "a/y.txt"]),
        ("delete in ./, by type: SELECT path FROM files WHERE suffix = '.txt'", "non-recursive", ["z.txt"]),
        ("delete in a/, by size: SELECT path FROM files WHERE size = 0 OR size > 5", "recursive", ["a/y.txt"]),
    ],
)
async def test_a_query_keeps_to_the_folder_and_the_depth_that_the_model_gives(tmp_path, line, depth, gone):
    step = make_step(tmp_path, FOLDER, Replies(line, depth=f"just so: {depth}").model)
    await call(tidy_files, step, request="clear out a")
    assert sorted(FOLDER.keys() - step.files.manifest.keys()) == gone
    assert [each.startswith('"just so" was taken') for each in step.warnings] == [True] * (depth != "recursive")


@pytest.mark.parametrize("new", ["stem || '.md' AS new", "folder || '/' || stem || '.md'"])
async def test_renamed_files_stay_in_their_folders(tmp_path, new):
    replies = Replies(f"rename in ./, by type: SELECT path, {new} FROM files WHERE suffix = '.txt'")
    said = await call(tidy_files, make_step(tmp_path, FOLDER, replies.model), request="txt to md")
    assert said == b"Moved 2 files:\na/y.txt to a/y.md\nz.txt to z.md"


@pytest.mark.parametrize(
    ("where", "hint", "warning"),
    [
        ("content GLOB '*One*' OR size = 0", "Capitals vary", "Capitals decided whether a/b/x.log"),
        ("suffix IN ('.LOG', '.txt')", "Capitals vary", "Capitals decided whether a/b/x.log"),
        ("path LIKE 'a/b/%' AND suffix = '.log'", "does not name a/b", "The name a/b decided"),
        ("name IN ('z.txt', 'y.txt')", "does not name y.txt", "The name y.txt decided"),
        ("folder = 'a' AND suffix = '.log'", "subfolders are meant too", "a/b/x.log was left alone"),
    ],
)
async def test_a_query_is_doubted_where_a_detail_of_it_decides_which_files_go(tmp_path, where, hint, warning):
    replies = Replies(f"delete: SELECT path FROM files WHERE {where}")
    await call(tidy_files, step := make_step(tmp_path, FOLDER, replies.model), request="clear out a")
    assert hint in replies.questions[1] and warning in step.warnings[0]


async def test_a_folder_that_is_not_there_is_refused(tmp_path):
    replies = Replies("delete in c/, by nothing: SELECT path FROM files")
    with pytest.raises(PlanloopError, match="no folder c"):
        await call(tidy_files, make_step(tmp_path, FOLDER, replies.model), request="clear out c")


PRICES = {"stock.csv": STOCK, "quote.csv": "item,price,maker\njam,4,Elm\n"}


async def test_a_change_from_another_table_is_shown_its_example_and_held_to_its_kind(tmp_path):
    update = "/* change cells: a */ UPDATE stock SET price = quote.price {}WHERE quote.item = stock.item"
    replies = Replies(update.format(""), update.format("FROM quote "), which_use="new prices: replace values")
    await call(change_table, step := make_step(tmp_path, PRICES, replies.model), path="stock.csv", request="the quote")
    assert b"jam,4" in await step.files.read("stock.csv") and "Write FROM quote" in replies.questions[1]
    assert "UPDATE flats" in replies.calls[0].messages[-2].content
    assert not re.fullmatch(replies.calls[0].pattern, "/* add rows: a */ INSERT INTO stock SELECT * FROM quote")


async def test_a_column_that_only_the_other_table_has_is_added_at_the_next_try(tmp_path):
    update = "UPDATE stock SET maker = quote.maker FROM quote WHERE quote.item = stock.item"
    added = f"/* add a column: maker */ ALTER TABLE stock ADD COLUMN maker VARCHAR; {update}"
    replies = Replies(update, added, which_use="it moves: replace values")
    await call(change_table, step := make_step(tmp_path, PRICES, replies.model), path="stock.csv", request="the quote")
    assert [bool(re.fullmatch(each.pattern, added)) for each in replies.calls[:2]] == [False, True]
    assert b"jam,3,Elm" in await step.files.read("stock.csv")


async def test_a_new_column_that_gets_no_value_is_doubted(tmp_path):
    replies = Replies("ALTER TABLE stock ADD COLUMN n INT; UPDATE stock SET n = n + price")
    await call(change_table, step := make_step(tmp_path, PRICES, replies.model), path="stock.csv", request="count")
    assert "3 cells under n are empty" in step.warnings[0]


async def test_a_new_spelling_and_a_day_taken_for_its_midnight_are_doubted_and_the_rest_vote(tmp_path):
    rota = "who,starts\n" + "".join(f"{who}@x.org,2024-05-0{n} 09:00\n" for n, who in enumerate(["al.li", "bo"] * 2, 1))
    tries = [("Al", "starts = '2024-05-02'"), ("al.li@x.org", "rowid > 1"), ("al.li@x.org", "rowid = 2")]
    replies = Replies(*(f"UPDATE rota SET who = '{who}' WHERE {where}" for who, where in tries))
    step = make_step(tmp_path, {"rota.csv": rota}, replies.model)
    await call(change_table, step, path="rota.csv", request="Al takes 2 May")
    assert "who has 'al.li@x.org'" in replies.questions[1] and "starts::DATE" in replies.questions[1]
    assert (await step.files.read("rota.csv")).decode() == rota.replace("bo@", "al.li@", 1)
    assert "rowid > 1" in step.warnings[0]


@pytest.mark.parametrize(
    ("written", "chosen", "warning"),
    [
        ("aA", "a", ""),
        ("abbb", "b", "was 'a'"),
        ("abbc", "a", "was 'b'"),
        ("a!?!", "a", "No second"),
        ("a!aa", "a", ""),
        ("!!aa", "a", "two tries failed"),
        ("!!abbc", "b", "was 'a'"),
    ],
)
async def test_statements_vote_by_their_effects(written, chosen, warning):
    replies = Replies(*written)

    async def write(attempt):
        return (await attempt.model.ask(Prompt("v", [ChatMessage(role="user", content="?")]))).text

    async def run(statement):
        if statement == "!":
            raise PlanloopError("bad_output", "no")
        return statement

    async def check(statement):
        return [Finding("hint", "doubt")] * (statement == "?")

    voted = await ask_and_vote(replies.model, write, run, check, str.lower)
    assert (voted.value, len(replies.calls), bool(voted.warnings)) == (chosen, len(written), bool(warning))
    assert warning in "".join(voted.warnings)


async def test_a_small_model_can_write_only_the_kinds_of_statement_that_it_names(tmp_path):
    replies = Replies("DELETE FROM stock WHERE item = 'jam'")
    await call(change_table, make_step(tmp_path, {"stock.csv": STOCK}, replies.model), path="stock.csv", request="jam")
    pattern = replies.calls[0].pattern
    examples = load_prompt("planloop_executor.tools.tables.changes", "change_table").when(FIRST_CHANGES).prefix[2::2]
    assert [each.content for each in examples if not re.fullmatch(pattern, each.content)] == []
    assert re.fullmatch(pattern, """/* change cells: a */ UPDATE t SET "it's" = 'a; b''s';""")
    for reply in (
        "/* new sheet: s */ CREATE TABLE s AS SELECT 1; INSERT INTO t VALUES (1)",
        "/* format: v */ UPDATE t SET v = italic(v)",
        "/* add formulas: v */ UPDATE t SET v = a * b",
        "/* new files: by a */ COPY t TO '{a}.csv' WHERE a = 1",
    ):
        assert not re.fullmatch(pattern, reply)


async def test_a_split_into_files_with_the_same_rows_is_doubted(tmp_path):
    replies = Replies("COPY stock TO 'tea.csv'; COPY stock TO 'jam.csv'", "COPY stock TO '{item}.csv'")
    step = make_step(tmp_path, {"stock.csv": STOCK}, replies.model)
    await call(change_table, step, path="stock.csv", request="A file for each item")
    assert "the same rows" in replies.questions[1] and await step.files.read("oil.csv") == b"item,price\noil,7\n"


@pytest.mark.parametrize(
    ("request_", "is_shown"), [("Drop jam from stock.csv", False), ("Drop the stock of 2023", True)]
)
async def test_a_table_whose_name_begins_alike_is_shown_only_if_the_request_means_it(tmp_path, request_, is_shown):
    replies = Replies("DELETE FROM stock WHERE item = 'jam'")
    step = make_step(tmp_path, {"stock.csv": STOCK, "stock_2023.csv": "item,sold\njam,4\n"}, replies.model)
    await call(change_table, step, path="stock.csv", request=request_)
    assert ("stock_2023" in replies.questions[0]) == is_shown


async def test_a_new_name_without_its_suffix_is_doubted(tmp_path):
    replies = Replies(
        *(f"move: SELECT path, {new} FROM files WHERE path = 'z.txt'" for new in ("name || '/v2'", "'v2' || name"))
    )
    step = make_step(tmp_path, FOLDER, replies.model)
    await call(tidy_files, step, request="Put v2 before z")
    assert "no proper suffix" in replies.questions[1] and "v2z.txt" in step.files.manifest


async def test_a_rearranging_that_cuts_rows_off_is_doubted(tmp_path):
    replies = Replies("CREATE OR REPLACE TABLE stock AS SELECT * FROM stock ORDER BY item LIMIT 2")
    step = make_step(tmp_path, {"stock.csv": STOCK}, replies.model)
    await call(change_table, step, path="stock.csv", request="jam first")
    assert "would delete the other rows" in replies.questions[1] and "Only some of the rows" in step.warnings[0]


@pytest.mark.parametrize(
    ("where", "hint"), [("name NOT ILIKE '*txt'", "Write NOT name GLOB '*txt'"), ("name LIKE 'x*'", "Write name GLOB")]
)
async def test_a_star_in_a_like_is_refused_however_often_it_comes(tmp_path, where, hint):
    replies = Replies(f"delete: SELECT path FROM files WHERE {where}")
    files = FOLDER | {"5*txt": ""}
    with pytest.raises(PlanloopError, match="LIKE knows no"):
        await call(tidy_files, step := make_step(tmp_path, files, replies.model), request="all but *txt can go")
    assert hint in replies.questions[1] and step.files.manifest.keys() == files.keys()


async def test_words_that_prove_to_be_about_names_leave_no_subfolder_out(tmp_path):
    line = "delete in a/, by name: SELECT path FROM files WHERE name GLOB 'x*'"
    step = make_step(tmp_path, FOLDER, Replies(line, depth="x*: non-recursive", topic="name").model)
    assert await call(tidy_files, step, request="x* in a can go") == b"Deleted 2 files:\na/b/x.log\na/x.log"
    assert not step.warnings


async def test_without_subfolders_the_model_must_name_the_very_folder(tmp_path):
    lines = (f"delete in {each}/, by name: SELECT path FROM files WHERE path LIKE 'a/%.log'" for each in ".a")
    replies = Replies(*lines, depth="right in: non-recursive")
    said = await call(tidy_files, make_step(tmp_path, FOLDER, replies.model), request="the logs right in a can go")
    assert "name the very folder" in replies.questions[1] and said == b"Deleted 1 file:\na/x.log"


async def test_capitals_are_doubted_though_the_other_files_would_collide(tmp_path):
    replies = Replies("move: SELECT path, 'out/' FROM files WHERE name LIKE 'X%'")
    await call(tidy_files, step := make_step(tmp_path, {"X": "", "a/x": ""}, replies.model), request="X goes out")
    assert "Capitals decided whether a/x" in step.warnings[0]


async def test_a_move_is_doubted_where_the_request_seems_to_be_for_a_copy(tmp_path):
    lines = (f"{verb}: SELECT path, 'w.txt' FROM files WHERE name = 'z.txt'" for verb in ("rename", "copy"))
    step = make_step(tmp_path, FOLDER, Replies(*lines, action="copy").model)
    assert await call(tidy_files, step, request="z again, as w") == b"Copied 1 file:\nz.txt to w.txt"


async def test_a_second_opinion_never_turns_a_move_into_a_deletion(tmp_path):
    replies = Replies("move: SELECT path, 'bin/' FROM files WHERE name = 'z.txt'", action="delete")
    await call(tidy_files, step := make_step(tmp_path, FOLDER, replies.model), request="bin z")
    assert "bin/z.txt" in step.files.manifest and "Hint" not in "".join(replies.questions)
    assert step.warnings == ["The request may be to delete the files; check what was changed."]


@pytest.mark.parametrize(("question", "left"), [("and what is left?", "Drop jam,"), ("Say more", None)])
async def test_after_a_failed_try_a_question_that_ends_the_request_is_left_aside(tmp_path, question, left):
    request = "Drop jam, and what is left?"
    replies = Replies("DELETE FROM stock", "DELETE FROM stock WHERE item = 'jam'", last_question=question)
    await call(
        change_table, make_step(tmp_path, {"stock.csv": STOCK}, replies.model), path="stock.csv", request=request
    )
    assert replies.questions[1].split("stock.csv: ")[1].splitlines()[0] == (left or request)


async def test_a_question_is_not_made_into_a_second_change(tmp_path):
    drop = "DELETE FROM stock WHERE item = 'jam'"
    replies = Replies(f"{drop}; INSERT INTO stock VALUES ('left', 2)", drop, last_question="What is left?")
    step = make_step(tmp_path, {"stock.csv": STOCK}, replies.model)
    await call(change_table, step, path="stock.csv", request="Drop jam. What is left?")
    assert await step.files.read("stock.csv") == b"item,price\ntea,2\noil,7\n"


@pytest.mark.parametrize(("asked", "is_doubted"), [("Fix the list", True), ("Add figs", False)])
async def test_a_new_row_with_no_value_from_the_request_is_doubted(tmp_path, asked, is_doubted):
    step = make_step(tmp_path, {"stock.csv": STOCK}, Replies("INSERT INTO stock VALUES ('Fig', 9)").model)
    await call(change_table, step, path="stock.csv", request=asked)
    assert step.warnings == ["The new row Fig, 9 is not in your request; check it."] * is_doubted


async def test_with_no_match_at_the_top_the_model_is_not_sent_into_a_subfolder(tmp_path):
    replies = Replies(
        "delete in ./, by type: SELECT path FROM files WHERE suffix = '.log'", depth="here: non-recursive"
    )
    said = await call(tidy_files, make_step(tmp_path, FOLDER, replies.model), request="only the logs here can go")
    assert said.startswith(b"Nothing was changed") and "very folder" not in "".join(replies.questions)
