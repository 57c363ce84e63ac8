find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)

add_executable(eigenstream)
eigenstream_sources(eigenstream .)
# No time is spent here at run time, so it is compiled for a quick build.
target_compile_options(eigenstream PRIVATE -O1)
target_compile_definitions(eigenstream PRIVATE EIGENSTREAM_VERSION="${PROJECT_VERSION}")
target_link_libraries(eigenstream PRIVATE eigenstream_solver eigenstream_cg eigenstream_sparse Boost::program_options
                                          nlohmann_json::nlohmann_json)

install(TARGETS eigenstream)
