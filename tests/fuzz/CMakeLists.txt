# libFuzzer targets for the parsers, with a copy of the readers built under AddressSanitizer and UBSan.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "EIGENSTREAM_FUZZ needs Clang: configure with -DCMAKE_CXX_COMPILER=clang++-19")
endif()
find_package(ZLIB REQUIRED)

set(ooc ${PROJECT_SOURCE_DIR}/ooc)
add_library(fuzzed_readers STATIC fuzz.cpp ${ooc}/io/scientific/hdf5/absent.cpp)
eigenstream_sources(fuzzed_readers ${ooc}/core ${ooc}/io
                    EXCEPT "export/|hdf5/|/(agreement|columns|input_watch|mat5|netcdf.*|npz|survey)\\.cpp$")
target_include_directories(fuzzed_readers PUBLIC ${PROJECT_SOURCE_DIR})
# The formats that have libraries of their own are not fuzzed here.
target_compile_definitions(fuzzed_readers PRIVATE EIGENSTREAM_HAS_NETCDF=0 EIGENSTREAM_HAS_MATIO=0 EIGENSTREAM_HAS_LIBZIP=0)
target_compile_options(fuzzed_readers PUBLIC -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                                             -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
target_link_options(fuzzed_readers PUBLIC -fsanitize=fuzzer,address,undefined)
target_link_libraries(fuzzed_readers PUBLIC fmt::fmt ZLIB::ZLIB Threads::Threads)

add_custom_target(fuzzers)
foreach(parser IN ITEMS npy matrix_market text fortran genetics gallery)
  add_executable(fuzz_${parser} target.cpp)
  target_compile_definitions(fuzz_${parser} PRIVATE EIGENSTREAM_FUZZED=fuzz_${parser})
  target_link_libraries(fuzz_${parser} PRIVATE fuzzed_readers)
  add_dependencies(fuzzers fuzz_${parser})
endforeach()
