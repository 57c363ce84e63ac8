# The tests in Python preload these libraries, which they find beside the program.
foreach(library IN ITEMS faulty_gemm nfs_client pausing yielding)
  add_library(${library} MODULE ${library}.cpp)
  target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
