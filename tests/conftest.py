"""No test may find the model servers, container engine or keys of the person who runs it."""

import os

for name in ("OLLAMA_HOST", "MODEL_TIER", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY"):
    os.environ.pop(name, None)
os.environ["PLANLOOP_DISCOVER_AT"] = "[]"
os.environ["PLANLOOP_SANDBOX"] = "bubblewrap"
