"""Repairs code until its tests pass. Code chooses what the model sees, applies its reply, and runs the tests."""
