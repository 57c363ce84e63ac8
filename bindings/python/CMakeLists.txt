# Builds the Python package as build/python/eigenstream, for the first python3 on the PATH if it has its headers.
option(EIGENSTREAM_PYTHON "Build the Python package when Python's headers are found" ON)
if(NOT EIGENSTREAM_PYTHON)
  return()
endif()

# Not cached, so that a build folder follows an environment that was activated after it was made.
find_program(Python_EXECUTABLE python3 NO_CACHE)
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "eigenstream: the Python package needs Python's headers (python3-dev)")
  endif()
  message(STATUS "eigenstream: Python's headers are missing, so the Python package is not built")
  return()
endif()

# The module keeps to the stable ABI of Python 3.10, so every later Python loads it too.
set(package ${PROJECT_BINARY_DIR}/python/eigenstream)
add_library(eigenstream_python MODULE native.cpp)
target_link_libraries(eigenstream_python PRIVATE eigenstream_library Python::Module)
target_include_directories(eigenstream_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(eigenstream_python PRIVATE Py_LIMITED_API=0x030A0000)
target_compile_features(eigenstream_python PRIVATE cxx_std_20)
target_compile_options(eigenstream_python PRIVATE -O1 -Wall -Wextra -Wno-missing-field-initializers)
set_target_properties(eigenstream_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package})
# Python prefers a module for its own version, such as an earlier build may have left.
file(GLOB stale ${package}/_native.cpython-*.so)
if(stale)
  file(REMOVE ${stale})
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/eigenstream eigenstream/*.py* eigenstream/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/eigenstream/${source} ${package}/${source} SYMBOLIC COPY_ON_ERROR)
endforeach()
