# What is installed: by `cmake --install`, in the .deb that `cpack` makes, and in the wheel that pip makes.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/package_versions.cmake)
set(templates ${PROJECT_SOURCE_DIR}/bindings/package)

# Libraries that were found through CMAKE_PREFIX_PATH are found again at run time, with no module loaded.
set_target_properties(eigenstream eigenstream_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  set_target_properties(eigenstream_python PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS eigenstream_python eigenstream_library eigenstream_scalapack DESTINATION eigenstream COMPONENT wheel)
  install(TARGETS eigenstream DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  return()
endif()

# The interface only grows, so the number in the library's name does not follow the project's.
set_target_properties(eigenstream_library eigenstream_scalapack PROPERTIES VERSION 1.${PROJECT_VERSION} SOVERSION 1)
install(TARGETS eigenstream_library eigenstream_scalapack EXPORT eigenstream INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/bindings/include/ TYPE INCLUDE)
# A compiled Fortran module serves only the compiler that made it, so the source is installed.
install(FILES ${PROJECT_SOURCE_DIR}/bindings/fortran/eigenstream.f90 TYPE INCLUDE)

set(cmake_directory ${CMAKE_INSTALL_LIBDIR}/cmake/eigenstream)
install(EXPORT eigenstream NAMESPACE eigenstream:: FILE eigenstream-targets.cmake DESTINATION ${cmake_directory})
write_basic_package_version_file(eigenstream-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${templates}/eigenstream-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/eigenstream-config-version.cmake
        DESTINATION ${cmake_directory})

file(RELATIVE_PATH library_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${templates}/eigenstream.pc.in eigenstream.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/eigenstream.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The manual page is made as it is installed, so that a build never has to run the program.
install(CODE "set(PROGRAM \"$<TARGET_FILE:eigenstream>\")
              set(VERSION ${PROJECT_VERSION})
              set(PAGE \"${CMAKE_CURRENT_BINARY_DIR}/eigenstream.1\")
              include(\"${templates}/manual_page.cmake\")")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/eigenstream.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 OPTIONAL)
install(FILES ${templates}/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME eigenstream)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ ${PROJECT_SOURCE_DIR}/bindings/examples TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "the eigenstream authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# Debian's default OpenBLAS has threads of its own, which fight OpenMP's.
if(OPENBLAS_LIBDIR MATCHES "openblas-openmp")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0-openmp)
endif()
# It is loaded at its first use, so the search for linked libraries does not find it.
get_directory_property(netcdf_library DIRECTORY ${PROJECT_SOURCE_DIR}/ooc/io/scientific DEFINITION netcdf_library)
if(netcdf_library MATCHES "\\.so\\.([0-9]+)$")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libnetcdf${CMAKE_MATCH_1})
endif()
set(CPACK_STRIP_FILES ON)
include(CPack)
