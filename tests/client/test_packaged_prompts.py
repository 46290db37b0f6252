from pathlib import Path
from unittest.mock import Mock

from planloop._sdk.versions import Prompts

ROOT = Path(__file__).parents[2]


async def test_every_prompt_that_is_shipped_can_be_listed_under_a_name_of_its_own():
    shipped = [path.stem for top in ("libs", "services") for path in (ROOT / top).rglob("prompts/*.toml")]
    assert sorted(await Prompts(Mock())._packaged()) == sorted(shipped)
