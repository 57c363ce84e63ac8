if(EIGENSTREAM_HAS_CUDA)
  eigenstream_test(gpu_memory_test SOURCES cuda/gpu_memory_test.cpp LIBRARIES eigenstream_library CUDA::cudart_static)
endif()

# The other tests here are in Python, and build their programs against the installed package. These are listed only so that
# clang-tidy has a command line for them.
add_library(bindings_lint_only OBJECT EXCLUDE_FROM_ALL
  ../../bindings/examples/example.c ../../bindings/examples/example.cpp ../../bindings/c/gpu_absent.cpp c_interface.c
  cpp_interface.cpp)
target_link_libraries(bindings_lint_only PRIVATE eigenstream_library)
target_include_directories(bindings_lint_only PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(bindings_lint_only PROPERTIES UNITY_BUILD OFF)
