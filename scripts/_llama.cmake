# llama-cpp-python forces llama.cpp's "common" library on, so no -D flag turns it off, though Python never loads it.
set(LLAMA_BUILD_COMMON OFF)

# GCC 12 takes the settings of Intel's AMX to be 8 bytes long and optimises the rest away, so the first prompt crashes.
cmake_language(DEFER CALL set_source_files_properties ggml/src/ggml-cpu/amx/mmq.cpp DIRECTORY ggml/src
  PROPERTIES COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-dse;-fno-dse>")
