"""The smolagents executor: its CodeAgent, with our model client and our sandbox."""
