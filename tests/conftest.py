"""No test may depend on the model servers, container engine, keys or shell of the person who runs it."""

import os
import signal

for name in ("OLLAMA_HOST", "MODEL_TIER", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY"):
    os.environ.pop(name, None)
os.environ["PLANLOOP_DISCOVER_AT"] = "[]"
os.environ["PLANLOOP_SANDBOX"] = "bubblewrap"
os.environ["PLANLOOP_SEARCH_BY_MEANING"] = "false"
os.environ["PLANLOOP_SKILL_FOLDERS"] = "[]"
# A shell's `&` has its job ignore Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
