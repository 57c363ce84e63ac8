find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)

add_executable(eigenstream
  arguments.cpp command_line.cpp commands.cpp disk.cpp job.cpp job_key.cpp machine.cpp main.cpp options.cpp progress.cpp report.cpp
  report_page.cpp result_directory.cpp stopping.cpp summary.cpp values.cpp
  convert.cpp devices.cpp eig.cpp inspect.cpp reading.cpp spectral.cpp svd.cpp verify.cpp
  backlog.cpp job_file.cpp run.cpp sbatch.cpp serve.cpp small_jobs.cpp spool.cpp spool_clients.cpp trace.cpp venue.cpp)
# No time is spent here at run time, so it is compiled for a quick build.
target_compile_options(eigenstream PRIVATE -O1)
# Its files are short and its headers long, so even a build for editing takes them in batches.
if(NOT EIGENSTREAM_UNITY)
  set_target_properties(eigenstream PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)
endif()
target_compile_definitions(eigenstream PRIVATE EIGENSTREAM_VERSION="${PROJECT_VERSION}")
target_link_libraries(eigenstream PRIVATE eigenstream_solver eigenstream_mpi Boost::program_options
                                          nlohmann_json::nlohmann_json)

add_subdirectory(batch)
add_subdirectory(sparse)

install(TARGETS eigenstream)
