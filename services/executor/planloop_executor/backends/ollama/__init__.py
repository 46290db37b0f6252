"""Calls an Ollama server through its own API."""
