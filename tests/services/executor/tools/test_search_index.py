"""The index and the search model. The real model is installed once, in the cache that all tests share."""

import os

import pytest

from planloop_catalog.install import install
from planloop_catalog.models import SEARCH_MODEL
from planloop_executor.tools.texts import indexing
from planloop_executor.tools.texts.search import WORDS_ONLY, search
from planloop_runtime.search.embedding import Embedder
from planloop_runtime.search.ranking import rank
from planloop_runtime.settings import Settings
from planloop_runtime.task_caches import remove_files_of
from tests.support.hub import serve_hub
from tests.support.steps import call, make_step

POLICIES = {
    "a.md": "Bereavement leave is five paid days.",
    "b.md": "My parking space is behind the building.",
    "c.md": "Mileage is reimbursed at 45p.",
}


@pytest.fixture(scope="module")
def real_embedder():
    cache = Settings().cache
    return Embedder(install((SEARCH_MODEL,), cache).path(cache))


@pytest.fixture
def embedded(real_embedder, monkeypatch):
    """The texts that the real model is given."""
    texts, embed = [], real_embedder.embed

    async def load(_):
        return real_embedder

    monkeypatch.setattr(real_embedder, "embed", lambda batch: texts.extend(batch) or embed(batch))
    monkeypatch.setattr(indexing, "load_embedder", load)
    return texts


@pytest.mark.parametrize("query", ["my father died", "mein Vater ist gestorben", "父が亡くなりました"])
async def test_a_passage_is_found_by_its_meaning(tmp_path, embedded, query):
    step = make_step(tmp_path, POLICIES)
    assert (await call(search, step, query=query)).startswith(b"a.md, line 1:\nBereavement")
    assert (step.warnings, step.evidence[0].conditions) == ([], [])


def test_any_texts_can_be_ranked(real_embedder):
    texts = list(POLICIES.values())
    assert rank("money for driving my own car", texts, real_embedder)[-1][0] == 0
    assert [(place, score > 0) for place, score in rank("reimbursing", texts)] == [(2, True), (0, False), (1, False)]
    assert rank("anything", [], real_embedder) == []


async def test_only_changed_files_are_read_and_only_changed_passages_embedded(tmp_path, embedded):
    first, second = "The pond is deep. " * 20, "The well is dry. " * 20
    step = make_step(tmp_path, POLICIES | {"d.md": f"{first}\n\n{second}"})
    await call(search, step, query="pond")
    for blob in (tmp_path / "blobs").iterdir():
        blob.unlink()
    embedded.clear()
    step.files.write("d.md", f"{first}\n\nThe well is full.".encode())
    assert b"The well is full." in await call(search, step, query="well")
    assert embedded == ["The well is full.", "well"]


async def test_what_there_is_no_time_to_embed_is_searched_by_words_and_left_for_the_next_search(tmp_path, embedded):
    hurried = make_step(tmp_path, POLICIES, step_timeout_seconds=0)
    assert b"45p" in await call(search, hurried, query="mileage")
    assert hurried.warnings[0].endswith("their meaning: a.md, b.md, c.md.")
    assert embedded == [POLICIES["c.md"], "mileage"]
    assert b"Bereavement" in await call(search, make_step(tmp_path, POLICIES), query="father died")


async def test_the_index_goes_with_its_task_and_a_damaged_entry_is_made_again(tmp_path):
    step, index = make_step(tmp_path, POLICIES), tmp_path / "cache/texts"
    found = await call(search, step, query="mileage")
    for entry in index.iterdir():
        os.truncate(entry, 40)
    assert await call(search, step, query="mileage") == found and len(list(index.iterdir())) == 3
    remove_files_of(step.settings, step.task_id)
    assert list(index.iterdir()) == []


async def test_without_the_model_search_goes_by_words_and_warns_only_when_it_finds_nothing(tmp_path, monkeypatch):
    found, missed = (make_step(tmp_path, POLICIES, search_by_meaning=True) for _ in range(2))
    with serve_hub(monkeypatch, {}) as hub:
        assert b"45p" in await call(search, found, query="mileage")
        await call(search, missed, query="father died")
    assert (found.warnings, found.evidence[0].notes, len(hub.requests)) == ([], [WORDS_ONLY], 1)
    assert missed.nothing and f"models install {SEARCH_MODEL.name}" in missed.warnings[0]
