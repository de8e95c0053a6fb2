install(TARGETS cairn)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/cairn TYPE INCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/cairn)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/cairn)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/cairn RENAME copyright)
install(FILES cairn.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME cairn)
install(FILES _cairn DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES cairn.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES cairn-daemonset.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/cairn)
# These have fixed paths, so only the package holds them.
install(FILES cairn-agent.service DESTINATION lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES agent.conf DESTINATION /etc/cairn PERMISSIONS OWNER_READ OWNER_WRITE COMPONENT service
        EXCLUDE_FROM_ALL)

if(NOT CMAKE_CROSSCOMPILING)
  set(manual ${CMAKE_CURRENT_BINARY_DIR}/cairn.1.gz)
  install(CODE "execute_process(COMMAND \"${CMAKE_CURRENT_SOURCE_DIR}/write-manual\"
                \"$<TARGET_FILE:cairn>\" \"${manual}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME cairn)
set(CPACK_PACKAGE_CONTACT "The Cairn project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Profiler whose call stacks are whole, or say why not")
set(CPACK_PACKAGE_DESCRIPTION
    "Cairn walks call stacks in the kernel, on binaries that have no frame pointers.
It puts them on CPU samples, kernel events and allocations.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};Cairn;ALL;/" "${PROJECT_BINARY_DIR};Cairn;service;/")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded only when they are needed: for a PDB or aarch64 disassembly, for a debug server,
# and for the agent's deliveries.
execute_process(COMMAND ${LLVM_CONFIG} --version OUTPUT_VARIABLE llvm_version)
string(REGEX MATCH "^[0-9]+" llvm_major "${llvm_version}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libc6-dbg, libllvm${llvm_major}, libdebuginfod1, libcurl4 | libcurl3-gnutls")
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)

add_executable(cairn_launcher launcher.cc)
target_link_options(cairn_launcher PRIVATE -static -s)
set_target_properties(cairn_launcher PROPERTIES EXCLUDE_FROM_ALL ON)
file(CONFIGURE OUTPUT settings CONTENT "${PROJECT_VERSION} ${llvm_major} ${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_SYSROOT}\n")
add_custom_target(tarball
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-tarball ${PROJECT_BINARY_DIR}
  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
  DEPENDS cairn cairn_launcher
  VERBATIM)
