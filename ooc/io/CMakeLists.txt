find_package(ZLIB REQUIRED)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)

eigenstream_sources(eigenstream_ooc . EXCEPT scientific/)
target_include_directories(eigenstream_ooc SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
target_link_libraries(eigenstream_ooc PRIVATE ZLIB::ZLIB)
# Position-independent code could otherwise not inline the parsers' small functions.
set_source_files_properties(text/cells.cpp ../core/number.cpp TARGET_DIRECTORY eigenstream_ooc
  PROPERTIES COMPILE_OPTIONS -fno-semantic-interposition)

add_subdirectory(scientific)

# The generator must vectorize, and must round alike with and without fused multiply-add.
set_source_files_properties(random.cpp TARGET_DIRECTORY eigenstream_ooc
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-ffp-contract=off")
