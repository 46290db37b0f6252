"""The executor that a user would write, run with the URL of the server that both of its tools call."""

import json
import sys
import time
from urllib.request import ProxyHandler, build_opener

import planloop

_OPENER = build_opener(ProxyHandler({}))


def call(step: planloop.StepContext, text: str) -> str:
    """It pauses on both sides of the call, so that kills fall both before and after the effect."""
    time.sleep(0.1)
    body = json.dumps({"task": step.task_id, "step": step.step_id, "attempt": step.attempt})
    _OPENER.open(f"{sys.argv[1]}/count", body.encode()).close()
    time.sleep(0.1)
    return text


@planloop.tool(effects="outside")
def charge(step: planloop.StepContext, text: str) -> str:
    """Charges a card, which must happen once."""
    return call(step, text)


@planloop.tool(effects="outside", repeatable=True)
def look_up(step: planloop.StepContext, text: str) -> str:
    """Looks something up, which may happen again until the step has finished."""
    return call(step, text)


if __name__ == "__main__":
    planloop.serve(charge, look_up, name="shop")
