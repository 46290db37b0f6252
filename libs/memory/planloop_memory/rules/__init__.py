"""House rules: those of AGENTS.md, those that a person stated, and those of corrections. All are recalled alike."""
