target_sources(eigenstream PRIVATE
  audit.cpp commands.cpp frames.cpp item_errors.cpp items.cpp multiply.cpp product_audit.cpp results.cpp)
target_link_libraries(eigenstream PRIVATE eigenstream_batch)
