"""What tasks add to Postgres, how long a large folder holds up the ledger, and how fast large files move."""

import argparse
import asyncio
import hashlib
import random
import resource
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import asyncpg
import duckdb
import psutil

import planloop
from tests.support.running import eventually, goal_with, step
from tests.support.stack import Stack

TRIVIAL = goal_with(step("say", "echo", text="Hello"))
TOTAL = goal_with(step("total", "sql", path="sales.csv", query="SELECT region, sum(units) FROM t GROUP BY 1"))
_ALL_TABLES = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


def make_folder(folder: Path, files: int) -> Path:
    for number in range(files):
        (path := folder / f"part-{number // 100}" / f"note-{number}.txt").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"Note {number} of {files}\n")
    return folder


def make_csv(folder: Path, megabytes: int) -> Path:
    folder.mkdir()
    rng, number = random.Random(megabytes), 0
    regions = ["North", "South", "East", "West", "Centre"]
    with (path := folder / "sales.csv").open("w") as file:
        file.write("id,day,region,customer,units,price\n")
        while file.tell() < megabytes * 1e6:
            file.writelines(
                f"{(number := number + 1)},2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02},{rng.choice(regions)},"
                f"Customer {rng.randrange(100_000)},{rng.randint(1, 500)},{rng.random() * 100:.2f}\n"
                for _ in range(10_000)
            )
    return path


async def timed(work: Awaitable[object]) -> float:
    began = time.monotonic()
    await work
    return time.monotonic() - began


class Bench:
    def __init__(self, stack: Stack, client: planloop.Client, database: asyncpg.Connection) -> None:
        self.stack, self.client, self.database = stack, client, database

    async def finish(self, goal: planloop.Goal, folder: Path | None) -> None:
        task = await self.client.run(goal, folder)
        assert task.status == "completed", task.error

    async def growth(self, goal: planloop.Goal, folder: Path | None, runs: int, change: Callable[[int], None]) -> float:
        """KB a task, in every table and index, with nothing vacuumed."""
        sizes = []
        for numbers in (range(3), range(3, 3 + runs)):
            for number in numbers:
                change(number)
                await self.finish(goal, folder)
            await eventually(lambda: self.database.fetchval("SELECT bool_and(settled) FROM tasks"))
            sizes.append(await self.database.fetchval(_ALL_TABLES))
        return float(sizes[1] - sizes[0]) / runs / 1000

    async def folders(self, root: Path, files: int, runs: int) -> None:
        folder = make_folder(root / "notes", files)

        def edit(number: int) -> None:
            (folder / "part-0" / f"note-{number % 100}.txt").write_text(f"Edit {number}\n")

        print(f"| A trivial task with no folder adds | {await self.growth(TRIVIAL, None, runs, id):.1f} KB |")
        print(f"| In an unchanged folder of {files:,} files | {await self.growth(TRIVIAL, folder, runs, id):.1f} KB |")
        print(f"| With one file changed each time | {await self.growth(TRIVIAL, folder, runs, edit):.1f} KB |")

    async def stall(self, root: Path, files: int) -> None:
        """Another process submits the large folder, while this one times tasks that have none."""
        folder = make_folder(root / "many", files)
        (plan := root / "plan.json").write_text(TRIVIAL.plan.model_dump_json())
        for which in ("first", "second"):
            command = "run", "Greet", "--plan", plan, "--workspace", folder, "--autonomy", 4
            large, waits = asyncio.create_task(asyncio.to_thread(self.stack.cli, *command)), []
            while not (await asyncio.wait([large], timeout=0.1))[0]:
                waits.append(await timed(self.client.submit(TRIVIAL)))
            assert large.result().returncode == 0, large.result().stderr
            print(
                f"| Another goal is accepted beside the {which} task on {files:,} files, usually and at worst "
                f"| {statistics.median(waits):.2f} s, {max(waits):.2f} s |"
            )

    async def appending(self, root: Path, megabytes: int) -> None:
        path = make_csv(root / "growing", megabytes)

        def append(number: int) -> None:
            with path.open("a") as file:
                file.write(f"{10**8 + number},2024-12-31,North,Customer 1,1,1.00\n")

        added = await self.growth(TOTAL, path.parent, 3, append)
        print(f"| A query after a row is appended to a {megabytes} MB CSV adds | {added:.0f} KB |")

    async def transfer(self, root: Path, megabytes: int) -> None:
        path, blobs = make_csv(root / "moved", megabytes + 1), self.client._link.blobs
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        up = await timed(blobs.upload([digest], lambda _: path))
        down = await timed(blobs.save([digest], lambda _: root / "back.csv"))
        assert (root / "back.csv").stat().st_size == path.stat().st_size
        own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        ledger = psutil.Process(self.stack.pid("ledger")).memory_info().rss / 1e6
        print(f"| Storing a {megabytes} MB CSV, and fetching it | {up:.1f} s, {down:.1f} s |")
        print(f"| Memory meanwhile: the client's peak, and the ledger's after | {own:.0f} MB, {ledger:.0f} MB |")

    async def answers(self, root: Path, megabytes: int) -> None:
        path = make_csv(root / "large", megabytes)
        loading = "CREATE TABLE t AS FROM read_csv(?)"
        alone = await timed(asyncio.to_thread(lambda: duckdb.connect().execute(loading, [str(path)]).close()))
        first, later = [await timed(self.finish(TOTAL, path.parent)) for _ in range(2)]
        print(f"| DuckDB alone reads a {megabytes} MB CSV into a table | {alone:.1f} s |")
        print(f"| The first `sql` answer on it, and the next | {first:.1f} s ({first / alone:.1f}x), {later:.1f} s |")


async def measure(stack: Stack, root: Path, options: argparse.Namespace) -> None:
    database = await asyncpg.connect(stack.status()["postgres_dsn"])
    async with planloop.connect(stack.home) as client:
        bench = Bench(stack, client, database)
        parts = {
            "transfer": lambda: bench.transfer(root, options.megabytes),
            "folders": lambda: bench.folders(root, options.files, options.runs),
            "stall": lambda: bench.stall(root, options.files * 10),
            "appending": lambda: bench.appending(root, options.growing_megabytes),
            "answers": lambda: bench.answers(root, options.megabytes),
        }
        print("| What | Measured |\n|---|---|")
        for name in options.only or parts:
            await parts[name]()
    await database.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000, help="in the folder; the large folder has ten times as many")
    parser.add_argument("--runs", type=int, default=50, help="to average over, since Postgres grows by pages")
    parser.add_argument("--megabytes", type=int, default=300)
    parser.add_argument("--growing-megabytes", type=int, default=40)
    parser.add_argument("--only", nargs="+", choices=["transfer", "folders", "stall", "appending", "answers"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, Stack(Path(root, "home"), {"executors": []}) as stack:
        asyncio.run(measure(stack, Path(root), options))


if __name__ == "__main__":
    main()
