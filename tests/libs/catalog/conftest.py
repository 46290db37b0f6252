from planloop_executor.backends.llamacpp.spinning import shorten_spinning

# Conversion imports llama_cpp, which fixes its threads' behaviour for the backend's tests too.
shorten_spinning()
