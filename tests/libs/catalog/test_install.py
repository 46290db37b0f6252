"""Downloads, against a hub of our own on loopback."""

import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from planloop_catalog.install import install
from planloop_catalog.models import DEFAULTS, MODELS, QWEN3_4B, SMOLLM3_3B, find_model
from planloop_contracts.base import PlanloopError
from tests.support.hub import serve_hub

BEST = replace(QWEN3_4B, name="best", repository="maker/best", files=("best.gguf",))
SECOND = replace(QWEN3_4B, name="second", repository="maker/second", files=("second.gguf",))
CONTENT = b"GGUF" + random.Random(0).randbytes(9996)


@pytest.fixture
def hub(monkeypatch):
    with serve_hub(monkeypatch, {"best.gguf": CONTENT}) as server:
        yield server


def downloads(hub):
    return [wanted for method, wanted in hub.requests if method == "GET"]


def interrupt_halfway(cache):
    def report(activity):
        if "50%" in activity:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        install((BEST,), cache, report)
    assert not BEST.path(cache).exists()


def test_a_download_reports_progress_and_leaves_only_the_model_and_its_checksum(hub, tmp_path):
    activities = []
    assert install((BEST, SECOND), tmp_path, activities.append) == BEST
    assert BEST.path(tmp_path).read_bytes() == CONTENT
    assert any(activity.startswith("downloading best 40%") for activity in activities)
    assert {path.suffix for path in (tmp_path / "models").iterdir()} - {".lock"} == {".gguf", ".planloop-sha256"}


def test_a_refusal_falls_back_and_says_so_and_then_needs_no_network(hub, tmp_path):
    hub.files = {"second.gguf": CONTENT}
    activities = []
    assert install((BEST, SECOND), tmp_path, activities.append) == SECOND
    assert "refused best (HTTP 403), so falling back" in activities[-1]
    hub.requests.clear()
    assert install((BEST, SECOND), tmp_path) == SECOND
    assert hub.requests == []


def test_what_was_downloaded_ahead_is_not_downloaded_again(hub, tmp_path):
    install((BEST,), tmp_path, download_only=True)
    assert not BEST.path(tmp_path).exists()
    install((BEST,), tmp_path)
    assert (downloads(hub), BEST.path(tmp_path).read_bytes()) == ([None], CONTENT)


def test_when_all_are_refused_each_is_named_with_the_remedy(hub, tmp_path):
    hub.files = {}
    with pytest.raises(PlanloopError, match=r"refused best.*refused second.*\.gguf file"):
        install((BEST, SECOND), tmp_path)


@pytest.mark.parametrize("ranges", [True, False])
def test_an_interrupted_download_resumes(hub, tmp_path, ranges):
    hub.ranges = ranges
    interrupt_halfway(tmp_path)
    install((BEST,), tmp_path)
    assert downloads(hub) == [None, "bytes=5000-"]
    assert BEST.path(tmp_path).read_bytes() == CONTENT


def test_half_of_an_older_version_is_not_resumed(hub, tmp_path):
    interrupt_halfway(tmp_path)
    hub.files["best.gguf"] = CONTENT[::-1]
    install((BEST,), tmp_path)
    assert BEST.path(tmp_path).read_bytes() == CONTENT[::-1]


def test_a_damaged_download_is_not_kept(hub, tmp_path):
    hub.damage = lambda content: content[::-1]
    with pytest.raises(PlanloopError, match="damaged"):
        install((BEST, SECOND), tmp_path)
    hub.damage = bytes
    install((BEST,), tmp_path)
    assert BEST.path(tmp_path).read_bytes() == CONTENT


def test_many_askers_share_one_download(hub, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: install((BEST,), tmp_path), range(4))) == [BEST] * 4
    assert len(downloads(hub)) == 1


def test_too_little_disk_is_found_before_downloading(hub, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(PlanloopError, match="make room"):
        install((BEST,), tmp_path)
    assert downloads(hub) == []


def test_an_unreachable_hub_is_no_refusal(hub, tmp_path):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(PlanloopError, match=r"could not download best.*Check the connection"):
        install((BEST, SECOND), tmp_path)


def test_a_cache_that_cannot_be_written_is_named(hub, tmp_path):
    (tmp_path / "models").write_text("in the way")
    with pytest.raises(PlanloopError, match="PLANLOOP_CACHE"):
        install((BEST,), tmp_path)


def test_models_are_found_by_name_or_repository():
    assert find_model("SmolLM3-3B") == find_model("huggingfacetb/smollm3-3b") == SMOLLM3_3B == DEFAULTS[-1]
    with pytest.raises(PlanloopError, match="smollm2-135m"):
        find_model("nonesuch")


def test_each_model_is_found_and_has_a_file_of_its_own(tmp_path):
    assert all(find_model(model.name) is find_model(model.repository) is model for model in MODELS)
    assert len({model.path(tmp_path) for model in MODELS}) == len(MODELS)
    assert QWEN3_4B.files == ("Qwen3-4B-Instruct-2507-Q4_K_M.gguf",)


def test_the_list_needs_nothing_heavy():
    code = "import sys, planloop_catalog.install; print({'numpy', 'huggingface_hub', 'llama_cpp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
