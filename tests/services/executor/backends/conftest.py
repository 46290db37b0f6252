from planloop_executor.backends.llamacpp.spinning import shorten_spinning

# These tests import llama_cpp before any backend could do this.
shorten_spinning()
