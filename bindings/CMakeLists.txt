add_library(eigenstream_library SHARED)
eigenstream_sources(eigenstream_library c scalapack EXCEPT gpu_absent)
if(NOT EIGENSTREAM_HAS_CUDA)
  target_sources(eigenstream_library PRIVATE c/gpu_absent.cpp)
endif()
add_library(eigenstream::eigenstream ALIAS eigenstream_library)
target_include_directories(eigenstream_library PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(eigenstream_library PRIVATE EIGENSTREAM_VERSION="${PROJECT_VERSION}")
# As in jobs/, little time is spent here at run time.
target_compile_options(eigenstream_library PRIVATE -O1)
target_link_libraries(eigenstream_library PRIVATE eigenstream_jobs ${CMAKE_DL_LIBS})
target_link_options(eigenstream_library PRIVATE
  LINKER:--no-undefined LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(eigenstream_library PROPERTIES
  OUTPUT_NAME eigenstream EXPORT_NAME eigenstream LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_library(eigenstream_scalapack SHARED dropin/dropin.cpp)
add_library(eigenstream::scalapack ALIAS eigenstream_scalapack)
target_link_libraries(eigenstream_scalapack PRIVATE eigenstream_library eigenstream_options ${CMAKE_DL_LIBS})
target_link_options(eigenstream_scalapack PRIVATE
  LINKER:--no-undefined LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/dropin/exports.map)
set_target_properties(eigenstream_scalapack PROPERTIES
  EXPORT_NAME scalapack LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib BUILD_RPATH $ORIGIN INSTALL_RPATH $ORIGIN)

add_subdirectory(python)
include(${PROJECT_SOURCE_DIR}/cmake/package.cmake)
