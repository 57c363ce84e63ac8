pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash>=0.8)
eigenstream_sources(eigenstream_ooc .)
target_link_libraries(eigenstream_ooc PRIVATE PkgConfig::XXHASH nlohmann_json::nlohmann_json)
