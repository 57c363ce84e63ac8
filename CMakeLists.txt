cmake_minimum_required(VERSION 3.22)
project(eigenstream VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Symmetric eigenproblems larger than GPU memory")

option(EIGENSTREAM_SUITESPARSE "Use SuiteSparse's KLU and CHOLMOD when they are found" ON)
option(EIGENSTREAM_CUDA "Build the CUDA device when a toolkit is found" ON)
option(EIGENSTREAM_ALL_CARDS "Compile for every generation of GPU; if off, for this machine's and as portable PTX" ON)
option(EIGENSTREAM_TESTS "Build the tests and benchmarks when GoogleTest and RapidCheck are found" ON)
option(EIGENSTREAM_UNITY "Compile each target as one unit: quicker from scratch, slower after an edit" ON)
option(EIGENSTREAM_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
include(cmake/cuda.cmake)
include(cmake/sources.cmake)

# What every folder's target is compiled with.
add_library(eigenstream_options INTERFACE)
target_include_directories(eigenstream_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(eigenstream_options INTERFACE EIGENSTREAM_HAS_CUDA=$<BOOL:${EIGENSTREAM_HAS_CUDA}>)
target_compile_options(eigenstream_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers>
  $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr -Xfatbin=-compress-all -Xcompiler=-Wall,-Wextra,-Wno-unknown-pragmas>)
if(EIGENSTREAM_WERROR)
  target_compile_options(eigenstream_options INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Werror> $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  # Keeps fmt::format in fmt/core.h, which in older releases is much the quicker header.
  target_compile_definitions(eigenstream_options INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()
target_link_libraries(eigenstream_options INTERFACE fmt::fmt OpenMP::OpenMP_CXX Threads::Threads)

# Never built: sources that the usual build leaves out, listed so that clang-tidy has a command line for them.
add_library(lint_only OBJECT EXCLUDE_FROM_ALL ooc/io/scientific/hdf5/absent.cpp tests/fuzz/fuzz.cpp tests/fuzz/target.cpp)
target_compile_definitions(lint_only PRIVATE EIGENSTREAM_FUZZED=fuzz_text)
target_link_libraries(lint_only PRIVATE eigenstream_options)

add_subdirectory(ooc)
add_subdirectory(mpi)
add_subdirectory(solver)
add_subdirectory(batch)
add_subdirectory(batch/sparse)
add_subdirectory(jobs)
add_subdirectory(bindings)

if(EIGENSTREAM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(EIGENSTREAM_UNITY)
  # GCC takes the included files for headers, in which a private type would be a fault.
  target_compile_options(eigenstream_options INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  include(cmake/unity.cmake)
  eigenstream_unite_targets(${PROJECT_SOURCE_DIR})
endif()
