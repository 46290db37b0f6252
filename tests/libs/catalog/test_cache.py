"""Removal, against the real engine's names for prompt states."""

import shutil

from planloop_catalog.cache import remove
from planloop_catalog.install import install
from planloop_catalog.models import SMOLLM2_135M
from planloop_executor.backends.llamacpp.engine import Engine
from planloop_executor.backends.llamacpp.stores import DiskStore
from planloop_runtime.settings import Settings


def test_a_models_prompt_states_go_with_it_and_no_others(tmp_path):
    shared, path = Settings().cache, SMOLLM2_135M.path(tmp_path)
    path.parent.mkdir()
    shutil.copy(install((SMOLLM2_135M,), shared).path(shared), path)
    engine = Engine(path, 64)
    ours, others = (DiskStore(tmp_path / "prefixes", name, 2**30) for name in (engine.state_format, "another"))
    for store in (ours, others):
        store.put((1, 2), engine.save())
    engine.close()
    assert ours.saved() == [(1, 2)]
    remove(SMOLLM2_135M, tmp_path)
    assert (path.exists(), ours.saved(), others.saved()) == (False, [], [(1, 2)])
