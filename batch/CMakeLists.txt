add_library(eigenstream_batch STATIC)
eigenstream_sources(eigenstream_batch . EXCEPT "sparse/|simd_wide")
target_link_libraries(eigenstream_batch PUBLIC eigenstream_solver)

# Square roots must vectorize and products fuse, and even a debugging build must inline these files' functions.
set(simd_options -O2 -fno-math-errno -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND simd_options -mavx2 -mfma)
  target_sources(eigenstream_batch PRIVATE dense/cpu/simd_wide.cpp)
  set_source_files_properties(dense/cpu/simd_wide.cpp PROPERTIES
    COMPILE_OPTIONS "${simd_options};-mavx512dq;-mavx512vl" SKIP_PRECOMPILE_HEADERS ON)
endif()
set_source_files_properties(dense/cpu/simd_usual.cpp PROPERTIES COMPILE_OPTIONS "${simd_options}" SKIP_PRECOMPILE_HEADERS ON)
