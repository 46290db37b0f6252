"""What earlier tasks bring to a plan job: lessons, known plans, and the conversation that a goal follows on from."""
