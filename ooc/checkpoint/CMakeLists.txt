pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash>=0.8)
target_sources(eigenstream_ooc PRIVATE job_identity.cpp lock.cpp manifest.cpp stop.cpp store.cpp)
target_link_libraries(eigenstream_ooc PRIVATE PkgConfig::XXHASH nlohmann_json::nlohmann_json)
