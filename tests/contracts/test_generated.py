import json

from scripts.generate_contracts import FOLDER, documents


def test_the_generated_contracts_match_the_message_types():
    committed = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.json")}
    assert committed == documents(), "run: .venv/bin/python scripts/generate_contracts.py"


def test_asyncapi_lists_the_public_subjects_and_no_private_one():
    channels = json.loads((FOLDER / "asyncapi.json").read_text(encoding="utf-8"))["channels"].values()
    addresses = {channel["address"] for channel in channels}
    assert {"planning.goal_submitted", "planning.plan_completed", "reflection.approach_updated"} <= addresses
    assert not [address for address in addresses if address.count(".") > 1]
