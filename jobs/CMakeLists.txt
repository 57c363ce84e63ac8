find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)

add_executable(eigenstream)
eigenstream_sources(eigenstream .)
# No time is spent here at run time, so it is compiled for a quick build.
target_compile_options(eigenstream PRIVATE -O1)
# Its files are short and its headers long, so even a build for editing takes them in batches.
if(NOT EIGENSTREAM_UNITY)
  set_target_properties(eigenstream PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)
endif()
target_compile_definitions(eigenstream PRIVATE EIGENSTREAM_VERSION="${PROJECT_VERSION}")
target_link_libraries(eigenstream PRIVATE eigenstream_solver eigenstream_cg eigenstream_sparse Boost::program_options
                                          nlohmann_json::nlohmann_json)

install(TARGETS eigenstream)
