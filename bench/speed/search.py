"""How long search takes on many pages, and what it finds beside BM25 alone.

Usage: python -m bench.speed.search [--pages 2000] [--pages-per-file 10]

A page is 400 words of shuffled sentences from Python's own manual. Twenty office facts are hidden among them, and each
is asked for in its own words, in other words, and in another language. The facts and questions are model-written.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

from planloop_catalog.hardware import usable_cores
from planloop_catalog.install import install
from planloop_catalog.models import SEARCH_MODEL
from planloop_executor.tools.texts.passages import sentences_of
from planloop_executor.tools.texts.search import search
from planloop_runtime.search.embedding import load_embedder
from planloop_runtime.settings import Settings
from tests.support.steps import call, make_step

WORDS_ON_A_PAGE = 400
KINDS = ("same words", "other words", "another language")
_FACTS_AND_QUESTIONS = """\
Bereavement leave is five paid days. | bereavement leave | my father died | mein Vater ist gestorben
Mileage is reimbursed at 45p. | mileage rate | money back for driving my own car | remboursement des frais de voiture
Resignations need four weeks' notice. | notice for resignation | I want to quit my job | quiero dejar mi trabajo
Maternity leave lasts 26 weeks. | maternity leave | I am expecting a baby | я беременна
Salaries are paid on the 25th. | when are salaries paid | when do wages arrive | wann kommt das Gehalt
Report a lost laptop to security. | lost laptop | my computer was stolen | mi hanno rubato il computer
The canteen has vegetarian dishes. | vegetarian canteen | lunch without meat | almuerzo sin carne
Bicycles go in the basement rack. | bicycle rack | where can I leave my bike | où garer mon vélo
Dogs may not enter the premises. | dogs on the premises | can I bring my puppy | 可以带狗来吗
Sick leave needs a doctor's note. | sick leave note | I have the flu | ich habe Grippe
Evacuate by the stairs in a fire. | fire evacuation | the building is burning | 火事のときの避難
Overtime earns time and a half. | overtime | extra pay for working late | horas extra
Remote work is allowed on Fridays. | remote work | may I stay at home for the job | télétravail
Hotels may cost 120 a night. | hotel cost | accommodation on a trip | Übernachtung auf Dienstreisen
Pensions get a 6% contribution. | pension contribution | saving for retirement | пенсионные взносы
Harassment goes to the ombudsman. | report harassment | a colleague bullies me | un collègue me harcèle
Gifts over 50 must be declared. | declaring gifts | a client gave me a present | regalo di un cliente
Tuition for courses is refunded. | tuition refund | will you fund my studies | financiar os meus estudos
Smoking is confined to the yard. | smoking area | where can I have a cigarette | gdzie można palić
Eye tests are free for screen users. | free eye test | I need new glasses | ik heb een bril nodig"""
FACTS = [line.split(" | ") for line in _FACTS_AND_QUESTIONS.splitlines()]


def make_files(pages: int, pages_per_file: int) -> dict[str, str]:
    chance = random.Random(0)
    manual = sentences_of(" ".join(" ".join(topics.values()).split()))
    prose = [each for each in manual if 40 < len(each) < 250 and sum(map(str.isalpha, each)) > 0.78 * len(each)]

    def page() -> list[str]:
        paragraphs: list[str] = []
        while sum(len(each.split()) for each in paragraphs) < WORDS_ON_A_PAGE:
            paragraphs.append(" ".join(chance.sample(prose, 3)))
        return paragraphs

    made = [page() for _ in range(pages)]
    for fact, *_ in FACTS:
        chance.choice(made).append(fact)
    texts = ["\n\n".join(paragraphs) for paragraphs in made]
    return {f"{n}.md": "\n\n".join(texts[n : n + pages_per_file]) for n in range(0, pages, pages_per_file)}


async def measure(folder: Path, pages: int, pages_per_file: int) -> None:
    shared = install((SEARCH_MODEL,), Settings().cache).path(Settings().cache)
    (own := SEARCH_MODEL.path(folder / "cache")).parent.mkdir(parents=True)
    own.symlink_to(shared)
    files = make_files(pages, pages_per_file)
    step = make_step(folder, files, search_by_meaning=True, step_timeout_seconds=86_400)

    async def timed(query: str) -> tuple[float, str]:
        start = time.perf_counter()
        found = await call(search, step, query=query)
        return time.perf_counter() - start, found.decode()

    start = time.perf_counter()
    assert await load_embedder(step.settings)
    print(f"loading the model: {time.perf_counter() - start:.1f} s")
    start, (took, _) = time.process_time(), await timed("leave")
    used = f"{time.process_time() - start:.1f} s of CPU on {usable_cores()} cores"
    print(f"indexing {pages:,} pages in {len(files):,} files: {took:.1f} s, with {used}", *step.warnings)
    step.files.write("0.md", f"The lift is out of order.\n\n{files['0.md']}".encode())
    print(f"after one file changed: {(await timed('lift'))[0]:.2f} s")
    for name, by_meaning in {"fused": True, "BM25 alone": False}.items():
        step.settings = step.settings.model_copy(update={"search_by_meaning": by_meaning})
        seconds, recall = [], dict.fromkeys(KINDS, 0)
        for fact, *questions in FACTS:
            for kind, question in zip(KINDS, questions, strict=True):
                took, found = await timed(question)
                seconds.append(took)
                recall[kind] += fact in found
        counts = ", ".join(f"{kind} {count}" for kind, count in recall.items())
        print(f"{name}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")
        print(f"  found of {len(FACTS)}, asked in {counts}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--pages-per-file", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(Path(scratch), options.pages, options.pages_per_file))
