find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)

add_library(eigenstream_jobs STATIC)
eigenstream_sources(eigenstream_jobs solve)
target_link_libraries(eigenstream_jobs PUBLIC eigenstream_solver eigenstream_cg eigenstream_sparse)

add_executable(eigenstream)
eigenstream_sources(eigenstream . EXCEPT "(^|/)solve/")
target_compile_definitions(eigenstream PRIVATE EIGENSTREAM_VERSION="${PROJECT_VERSION}")
target_link_libraries(eigenstream PRIVATE eigenstream_jobs Boost::program_options nlohmann_json::nlohmann_json)

# No time is spent here at run time, so it is compiled for a quick build.
target_compile_options(eigenstream_jobs PRIVATE -O1)
target_compile_options(eigenstream PRIVATE -O1)

install(TARGETS eigenstream)
