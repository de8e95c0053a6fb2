find_package(simdjson REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
pkg_check_modules(libtraceevent REQUIRED IMPORTED_TARGET libtraceevent)
# The shared libarchive loads libxml2 and ICU, which would slow the start of every command.
find_library(ARCHIVE_LIBRARY NAMES libarchive.a archive REQUIRED)

cairn_stage(formats USES ingest
            LINKS ${ARCHIVE_LIBRARY} nettle bz2 lzma ZLIB::ZLIB PkgConfig::libzstd PkgConfig::re2
                  PkgConfig::libtraceevent)
target_link_libraries(cairn_formats PRIVATE simdjson)
