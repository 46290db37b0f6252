"""Jobs that clean, merge or compare lists."""

from pathlib import Path
from random import Random

from bench.quality.jobs.graders import saved_rows
from bench.quality.jobs.job import Job, people, table


def _address(name: str) -> str:
    return f"{name.lower().replace(' ', '.')}@example.org"


def _mistyped(random: Random, text: str) -> str:
    return random.choice(["", " "]) + random.choice([text, text.upper(), text.title()]) + random.choice(["", "  "])


def clean_addresses(random: Random) -> Job:
    good = [_address(name) for name in people(random, 220)]
    lines = [_mistyped(random, address) for address in (*good, *random.choices(good, k=300))]
    lines += ["", "", "n/a", "bob.example.org", "ann@", "@example.org", "two words@example.org"]
    random.shuffle(lines)
    goal = (
        "Tidy up signups.txt: lower-case the addresses, drop duplicates and invalid ones, and sort them into list.txt"
    )

    def grade(_: str, folder: Path) -> bool:
        return (folder / "list.txt").read_text().splitlines() == sorted(good)

    return Job("clean-addresses", "list to clean", goal, {"signups.txt": "\n".join(lines) + "\n"}, grade)


def clean_contacts(random: Random) -> Job:
    names = people(random, 200)
    rows = [(name, _mistyped(random, _address(name)), f"0{random.randint(10**8, 10**9)}") for name in names * 2]
    rows = [(name, "" if name in names[:15] else email, phone) for name, email, phone in random.sample(rows, 330)]
    first = {name: phone for name, email, phone in reversed(rows) if email}
    goal = (
        "contacts.csv has the same people more than once. Keep the first row for each email, whatever its case, "
        "remove rows with no email, and save the result as contacts_clean.csv."
    )

    def grade(_: str, folder: Path) -> bool:
        return sorted((row[0], row[2]) for row in saved_rows(folder / "contacts_clean.csv")) == sorted(first.items())

    return Job("clean-contacts", "list to clean", goal, {"contacts.csv": table("name,email,phone", rows)}, grade)


def guest_list(random: Random) -> Job:
    names = people(random, 210)
    typed = [
        random.choice([name, name.lower(), name.upper(), f"  {name} "]) for name in names + random.sample(names, 60)
    ]
    random.shuffle(typed)
    wanted = sorted(names)

    def grade(_: str, folder: Path) -> bool:
        return (folder / "guests_final.txt").read_text().splitlines() == wanted

    goal = "Write guests_final.txt from guests.txt: each name once, in Title Case, from A to Z."
    return Job("guest-list", "list to clean", goal, {"guests.txt": "\n".join(typed)}, grade)


def still_to_reply(random: Random) -> Job:
    invited = [f"{name.lower().replace(' ', '.')}@example.org" for name in people(random, 230)]
    replied = random.sample(invited, 190)
    wanted = sorted(set(invited) - set(replied))

    def grade(_: str, folder: Path) -> bool:
        return sorted((folder / "chase.txt").read_text().split()) == wanted

    files = {"invited.txt": "\n".join(invited) + "\n", "replied.txt": "\n".join(replied) + "\n"}
    goal = "List the addresses that are in invited.txt but not in replied.txt, one per line, in chase.txt"
    return Job("still-to-reply", "list to clean", goal, files, grade)


def merged_tags(random: Random) -> Job:
    tags = [f"{colour}-{n}" for colour in ("amber", "jade", "ochre", "slate") for n in range(100, 400)]
    lists = {name: random.choices(tags, k=1500) for name in ("shop.txt", "store.txt")}
    wanted = sorted({tag for listed in lists.values() for tag in listed})

    def grade(_: str, folder: Path) -> bool:
        return (folder / "all.txt").read_text().split() == wanted

    files = {name: "\n".join(listed) + "\n" for name, listed in lists.items()}
    goal = "Combine shop.txt and store.txt into all.txt, in alphabetical order and with no repeats"
    return Job("merged-tags", "list to clean", goal, files, grade)


def tidy_codes(random: Random) -> Job:
    codes = [f"{random.choice('abcdef')}{random.choice('klmn')}{random.randint(100, 999)}" for _ in range(2200)]
    typed = [random.choice([code, code.upper(), f"  {code}", f"{code} ", f"{code}\n"]) for code in codes]
    wanted = sorted({code.upper() for code in codes})

    def grade(_: str, folder: Path) -> bool:
        return sorted((folder / "vouchers_clean.txt").read_text().splitlines()) == wanted

    goal = "vouchers.txt is a mess. Make every code upper case, get rid of blanks and doubles -> vouchers_clean.txt"
    return Job("tidy-codes", "list to clean", goal, {"vouchers.txt": "\n".join(typed) + "\n"}, grade)


JOBS = [clean_addresses, clean_contacts, guest_list, still_to_reply, merged_tags, tidy_codes]
