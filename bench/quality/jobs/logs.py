"""Jobs on log files."""

import json
import statistics
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from random import Random

from bench.quality.jobs.graders import both, draws, saves, says
from bench.quality.jobs.job import Job, people, totals


def _moments(random: Random, count: int) -> Iterator[datetime]:
    moment = datetime(2025, 3, 10)
    for _ in range(count):
        moment += timedelta(seconds=random.randint(1, 90))
        yield moment


def failing_path(random: Random) -> Job:
    paths = ["/api/cart", "/api/login", "/api/orders", "/api/search", "/checkout", "/help"]
    broken, lines, failures = random.choice(paths), [], Counter[str]()
    for moment in _moments(random, 12_000):
        path = random.choice(paths)
        status = random.choices([200, 404, 500, 503], [80, 8, 3, 9 if path == broken else 1])[0]
        failures[path] += status >= 500
        lines.append(
            f'10.0.{random.randrange(4)}.{random.randrange(250)} - - [{moment:%d/%b/%Y:%H:%M:%S} +0000] "GET {path} '
            f'HTTP/1.1" {status} {random.randint(200, 9000)} "-" "Mozilla/5.0 (X11; Linux x86_64)"\n'
        )
    goal = "Which URL had the most server errors (5xx) in access.log, and how many?"
    return Job(
        "failing-path", "log", goal, {"access.log": "".join(lines)}, says(*failures.most_common(1)[0], rivals=paths)
    )


def failed_logins(random: Random) -> Job:
    users = [name.split()[1].lower() + name[0].lower() for name in people(random, 12)]
    target, lines, failures = random.choice(users), [], Counter[str]()
    for moment in _moments(random, 6000):
        user, address = random.choice(users), f"192.168.{random.randrange(9)}.{random.randrange(250)}"
        failed = random.random() < (0.5 if user == target else 0.2)
        failures[user] += failed
        outcome = "Failed" if failed else "Accepted"
        event = f"{outcome} password for {user} from {address} port {random.randint(2000, 60000)}"
        lines.append(f"{moment:%b %d %H:%M:%S} gate sshd[{random.randint(300, 9000)}]: {event} ssh2\n")
    files = {"logs/auth.log.1": "".join(lines[:3000]), "logs/auth.log": "".join(lines[3000:])}
    goal = "Across the logs, whose account had the most failed logins, and how many?"
    return Job("failed-logins", "log", goal, files, says(*failures.most_common(1)[0], rivals=users))


def errors_chart(random: Random) -> Job:
    services, lines = ["billing", "gateway", "mailer", "search"], []
    for moment in _moments(random, 7000):
        level = random.choices(["INFO", "WARN", "ERROR"], [8, 2, 1])[0]
        said = {"INFO": "request handled", "WARN": "slow reply", "ERROR": "upstream timed out"}[level]
        lines.append(f"{moment},{random.randint(100, 999)} {level} [{random.choice(services)}] {said} ")
        lines.append(f"took={random.randint(3, 900)}ms\n" + "    at Client.call(client.js:88)\n" * (level == "ERROR"))
    errors = {service: sum(f"ERROR [{service}]" in line for line in lines) for service in services}
    goal = "Draw a bar chart of the number of errors for each service. Call it errors.svg"
    return Job("errors-chart", "chart", goal, {"app.log": "".join(lines)}, draws("errors.svg", errors))


def refused_hosts(random: Random) -> Job:
    time, lines, hosts = datetime(2025, 8, 1), [], set()
    for _ in range(8000):
        time += timedelta(seconds=random.randint(1, 30))
        host, port = f"10.2.{random.randint(0, 5)}.{random.randint(1, 250)}", random.choice([22, 80, 443])
        action = random.choices(["ACCEPT", "DROP"], [9, 1])[0]
        lines.append(f"{time:%Y-%m-%dT%H:%M:%S} action={action} src={host} port={port}")
        if (action, port) == ("DROP", 22):
            hosts.add(host)
    goal = "From how many different addresses did the firewall drop traffic to port 22?"
    return Job("dropped-sources", "log", goal, {"firewall.log": "\n".join(lines)}, says(len(hosts)))


def backup_time(random: Random) -> Job:
    time, lines, taken = datetime(2025, 2, 1), [], []
    for _ in range(5000):
        time += timedelta(minutes=random.randint(5, 50))
        host, seconds = random.choice(["alder", "birch", "cedar", "larch"]), random.randint(20, 900)
        if random.random() < 0.1:
            lines.append(f"[{time}] ERROR backup of {host} failed: disk full")
        else:
            lines.append(f"[{time}] INFO backup of {host} finished in {seconds} s")
            taken += [seconds] * (host == "cedar")
    goal = "How long does a successful backup of cedar take on average, in seconds?"
    return Job("backup-time", "log", goal, {"backup.log": "\n".join(lines)}, says(statistics.mean(taken)))


def daily_signups(random: Random) -> Job:
    days = [date(2025, 6, 1) + timedelta(random.randrange(30)) for _ in range(7000)]
    days += [random.choice(days)] * 300
    events = [
        {
            "ts": f"{day}T{random.randrange(24):02}:{random.randrange(60):02}:00Z",
            "event": kind,
            "user": random.randrange(900),
        }
        for day in sorted(days)
        for kind in random.choices(["view", "signup", "purchase"], [5, 3, 2])
    ]
    counts = Counter(str(event["ts"])[:10] for event in events if event["event"] == "signup")
    files = {"events.jsonl": "".join(json.dumps(event) + "\n" for event in events)}
    goal = "Export daily signup counts to signups.csv and chart them in signups.png"
    return Job("daily-signups", "log", goal, files, both(saves("signups.csv", counts.items()), draws("signups.png")))


def _printing(random: Random) -> tuple[dict[str, str], list[tuple[str, str, int, str]]]:
    time, lines, prints = datetime(2025, 3, 3), [], []
    users = [name.lower().replace(" ", "_") for name in people(random, 30)]
    for _ in range(6000):
        time += timedelta(seconds=random.randint(20, 900))
        user, printer = random.choice(users), random.choice(["lobby", "studio", "annex"])
        pages, status = random.randint(1, 80), random.choices(["done", "jammed", "cancelled"], [16, 2, 1])[0]
        lines.append(f"{time:%Y-%m-%dT%H:%M:%S} spooler: user={user} printer={printer} pages={pages} status={status}")
        prints.append((user, printer, pages, status))
    return {"spooler.log": "\n".join(lines) + "\n"}, prints


def jam_rate(random: Random) -> Job:
    files, prints = _printing(random)
    share = 100 * statistics.mean(status == "jammed" for _, printer, _, status in prints if printer == "annex")
    goal = "What percentage of the jobs sent to the annex printer jammed?"
    return Job("jam-rate", "log", goal, files, says(share))


def most_pages(random: Random) -> Job:
    files, prints = _printing(random)
    pages = totals((user, count) for user, printer, count, _ in prints if printer == "studio")
    goal = "Which user sent the most pages to the studio printer?"
    return Job("most-pages", "log", goal, files, says(next(iter(pages)), rivals=pages))


def _builds(random: Random) -> tuple[dict[str, str], list[tuple[datetime, str, str, int]]]:
    time, rows = datetime(2025, 5, 1), []
    repos = ["atlas", "beacon", "comet", "delta"]
    for _ in range(5000):
        time += timedelta(seconds=random.randint(60, 1400))
        repo = random.choice(repos)
        result = random.choices(["passed", "failed"], [12, 1 + repos.index(repo) % 3])[0]
        rows.append((time, repo, result, random.randint(30, 900)))
    lines = (
        f"[{time:%Y-%m-%d %H:%M:%S}] {'INFO' if result == 'passed' else 'ERROR'} build of {repo} {result} in {took}s"
        for time, repo, result, took in rows
    )
    return {"builds.log": "\n".join(lines) + "\n"}, rows


def failed_builds(random: Random) -> Job:
    files, rows = _builds(random)
    count = sum((time.month, repo, result) == (6, "comet", "failed") for time, repo, result, _ in rows)
    return Job("failed-builds", "log", "How many builds of comet failed in June?", files, says(count))


def build_time(random: Random) -> Job:
    files, rows = _builds(random)
    mean = statistics.mean(took for _, repo, _, took in rows if repo == "atlas")
    return Job("build-time", "log", "How many seconds does a build of atlas take on average?", files, says(mean))


JOBS = [
    *(failing_path, failed_logins, errors_chart, refused_hosts, backup_time, daily_signups, jam_rate, most_pages),
    *(failed_builds, build_time),
]
