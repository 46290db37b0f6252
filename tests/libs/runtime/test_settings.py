import pytest

from planloop_contracts.base import PlanloopError
from planloop_runtime.executors import configured_executors
from planloop_runtime.settings import load_settings


def test_variables_override_the_homes_env_file_which_overrides_its_config(tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text("max_autonomy: 1\nmax_replans: 1\nmax_plan_steps: 1\n")
    (tmp_path / ".env").write_text("PLANLOOP_MAX_AUTONOMY=2\nPLANLOOP_MAX_REPLANS=2\nOTHER=1\n")
    monkeypatch.setenv("PLANLOOP_MAX_AUTONOMY", "3")
    settings = load_settings(tmp_path)
    assert (settings.max_autonomy, settings.max_replans, settings.max_plan_steps) == (3, 2, 1)


def test_no_other_env_file_is_read(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("PLANLOOP_MAX_AUTONOMY=0\n")
    monkeypatch.chdir(tmp_path)
    assert load_settings(tmp_path / "home").max_autonomy == 4


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("max_autonomi: 2", "max_autonomi"),
        ("max_autonomy: 9", "max_autonomy"),
        ("executors: [{backend: openai}]", "url"),
        ("executors: [{backend: openai, url: 'http://127.0.0.1:1', api_key: hunter2, tier: gold}]", "tier"),
        ("executors: [{backend: openai, url: 'https://api.example.test/v1', api_key: hunter2}]", "set its `tier`"),
        ("a: b\n\tc: d", "line 2"),
        ("- a list", "name: value"),
    ],
)
def test_a_mistake_is_named_and_no_key_is_repeated(tmp_path, config, named):
    (tmp_path / "config.yaml").write_text(config)
    with pytest.raises(PlanloopError, match=named) as refusal:
        load_settings(tmp_path)
    assert "hunter2" not in refusal.value.message


def test_configured_executors_are_just_those_and_the_tools(tmp_path):
    server = "{backend: openai, url: 'http://127.0.0.1:1/v1'}"
    (tmp_path / "config.yaml").write_text(f"executors: [{server}, {server}]")
    assert list(configured_executors(load_settings(tmp_path))) == [
        "executor-tools",
        "executor-openai",
        "executor-openai-2",
    ]
