# llama-cpp-python forces llama.cpp's "common" library on, so no -D flag turns it off, though Python never loads it.
set(LLAMA_BUILD_COMMON OFF)
