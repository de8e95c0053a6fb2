cairn_stage(server USES analysis formats ingest)
target_link_libraries(cairn_server PRIVATE PkgConfig::httplib)
set_source_files_properties(http_server.cc query.cc settings.cc PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

# The page is built from the distribution's esbuild and Preact, so that no npm is needed.
find_program(ESBUILD esbuild REQUIRED)
find_path(PREACT_DIR src/preact.js PATHS /usr/share/nodejs/preact /usr/lib/node_modules/preact
          ${PROJECT_SOURCE_DIR}/ui/node_modules/preact NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set(ui ${PROJECT_SOURCE_DIR}/ui)
file(GLOB_RECURSE ui_sources CONFIGURE_DEPENDS ${ui}/src/*)
set(page ${CMAKE_CURRENT_BINARY_DIR}/page)
add_custom_command(
  OUTPUT ${page}/embedded.inc
  COMMAND ${ESBUILD} ${ui}/src/main.tsx ${ui}/src/shared.tsx ${ui}/src/svg.ts ${ui}/src/index.html
          --bundle --minify --target=es2020
          --loader:.html=copy --alias:preact=${PREACT_DIR}/src/preact.js --log-level=warning
          --outdir=${page}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${page} -P ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake
  DEPENDS ${ui_sources} ${ui}/tsconfig.json ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake
  VERBATIM)
add_custom_target(cairn_page DEPENDS ${page}/embedded.inc)
add_dependencies(cairn_server cairn_page)
add_dependencies(cairn_generated cairn_page)
target_include_directories(cairn_server SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
