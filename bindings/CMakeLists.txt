add_library(eigenstream_library SHARED
  arrays.cpp batch.cpp call.cpp dense.cpp multiplier.cpp result.cpp same_entries.cpp scalapack.cpp scalapack_call.cpp
  session.cpp settings.cpp sparse.cpp stacks.cpp status.cpp svd.cpp worker.cpp)
if(EIGENSTREAM_HAS_CUDA)
  target_sources(eigenstream_library PRIVATE cuda/gpu.cpp)
else()
  target_sources(eigenstream_library PRIVATE gpu_absent.cpp)
endif()
add_library(eigenstream::eigenstream ALIAS eigenstream_library)
target_include_directories(eigenstream_library PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(eigenstream_library PRIVATE EIGENSTREAM_VERSION="${PROJECT_VERSION}")
# As in jobs/, little time is spent here at run time.
target_compile_options(eigenstream_library PRIVATE -O1)
target_link_libraries(eigenstream_library PRIVATE eigenstream_solver eigenstream_batch eigenstream_sparse
                                                  ${CMAKE_DL_LIBS})
target_link_options(eigenstream_library PRIVATE
  LINKER:--no-undefined LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(eigenstream_library PROPERTIES
  OUTPUT_NAME eigenstream EXPORT_NAME eigenstream LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_subdirectory(python)
include(${PROJECT_SOURCE_DIR}/cmake/package.cmake)
