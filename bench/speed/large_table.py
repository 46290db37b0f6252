"""Times `sql` on a large CSV, for the first answer and for later ones, beside DuckDB alone.

    python -m bench.speed.large_table [--megabytes 300] [--style plain|german] [--json]

DuckDB alone reads the file into a table with its own guesses at types, on as many threads as a step has. Each answer
is a task with one `sql` step, on a stack that is already up, under default settings, with a file never seen before. A
step's time includes getting the file from the user's folder. Memory is the peak of DuckDB's process.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import duckdb
import psutil

from bench.speed.large_folder import planloop
from planloop_runtime.settings import Settings

_ROW_BYTES = 85
_QUERIES = (
    "SELECT region, sum(amount) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT count(*) FROM t WHERE year(day) = 2023 AND quantity > 10",
    "SELECT customer, max(amount) FROM t GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5",
    "SELECT count(DISTINCT note) FROM t",
)
_STYLES = {
    "plain": ("day", "amount", ","),
    "german": ("strftime(day, '%d.%m.%Y')", "replace(amount::VARCHAR, '.', ',')", ";"),
}


def write_orders(path: Path, size: int, style: str) -> None:
    day, amount, separator = _STYLES[style]
    first_id = random.randrange(10**6)
    duckdb.sql(f"""
        COPY (
            SELECT id, {day} AS day, customer, region, product, quantity, {amount} AS amount, note FROM (
                SELECT range + {first_id} AS id, DATE '2020-01-01' + (hash(range, 1) % 1800)::INTEGER AS day,
                    'Customer ' || hash(range, 2) % 50000 AS customer,
                    ['North', 'South', 'East', 'West', 'Zürich'][(hash(range, 3) % 5)::INTEGER + 1] AS region,
                    'P-' || hash(range, 4) % 2000 AS product, hash(range, 5) % 20 + 1 AS quantity,
                    (hash(range, 6) % 500000 / 100)::DECIMAL(9, 2) AS amount,
                    CASE WHEN hash(range, 7) % 10 > 0 THEN 'Left at door, signed ' || hash(range, 8) % 1e9::BIGINT END
                        AS note
                FROM range({size // _ROW_BYTES})
            )
        ) TO '{path}' (DELIMITER '{separator}')""")


def duckdb_alone(path: Path) -> float:
    with duckdb.connect(config={"threads": 2}) as database:
        started = time.perf_counter()
        database.execute(f"CREATE TABLE t AS FROM read_csv('{path}')")
        return time.perf_counter() - started


def query_memory(since: float) -> int:
    most = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.create_time() > since and any(word.endswith("programs.queries") for word in process.cmdline()):
                most = max(most, process.memory_info().rss)
    return most


def time_query(home: Path, folder: Path, query: str) -> dict[str, float]:
    step = {"id": "answer", "tool": "sql", "args": {"path": "orders.csv", "query": query}}
    (plan := home / "plan.json").write_text(json.dumps({"steps": [step]}))
    started, most_bytes = time.time(), 0
    with ThreadPoolExecutor() as pool:
        running = pool.submit(planloop, home, "run", "--plan", plan, "--workspace", folder, "--yes", "--json")
        while not running.done():
            most_bytes = max(most_bytes, query_memory(started - 1))
            time.sleep(0.2)
    command = time.time() - started
    facts = json.loads(planloop(home, "events", json.loads(running.result())["id"], "--json"))
    times = [datetime.fromisoformat(fact["time"]).timestamp() for fact in facts if "attempt" in fact["data"]]
    return {"step": round(times[-1] - times[0], 2), "command": round(command, 2), "megabytes": round(most_bytes / 1e6)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=300)
    parser.add_argument("--style", choices=_STYLES, default="plain", help="german: 31.01.2024 and 1234,50")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="planloop-table-") as scratch:
        home, folder = Path(scratch, "home"), Path(scratch, "folder")
        folder.mkdir()
        write_orders(table := folder / "orders.csv", int(options.megabytes * 10**6), options.style)
        alone, size = statistics.median(duckdb_alone(table) for _ in range(3)), table.stat().st_size
        cache = Settings().cache / "tables"
        others = set(cache.glob("*"))
        try:
            planloop(home, "up", "--detach")
            first, *later = (time_query(home, folder, query) for query in _QUERIES)
        finally:
            planloop(home, "down")
            for entry in set(cache.glob("*")) - others:
                shutil.rmtree(entry)
    report = {"first": first, "later, at worst": {key: max(run[key] for run in later) for key in first}}
    if options.json:
        print(json.dumps({"bytes": size, "duckdb": round(alone, 2), **report}))
        return
    print(f"DuckDB alone reads the {size / 1e6:.0f} MB in {alone:.2f} s.\n")
    print("| Answer | Step, s | Times DuckDB | Whole command, s | Memory, MB |\n|---|---|---|---|---|")
    for name, row in report.items():
        print(f"| {name} | {row['step']} | {row['step'] / alone:.1f} | {row['command']} | {row['megabytes']} |")


if __name__ == "__main__":
    main()
