find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
# Its newer headers call OpenSSL themselves, which its flags leave out.
if(httplib_VERSION VERSION_GREATER_EQUAL 0.15 AND httplib_CFLAGS MATCHES OPENSSL_SUPPORT)
  target_link_libraries(PkgConfig::httplib INTERFACE crypto)
endif()
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.0)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(utf8cpp REQUIRED)
# Version 4 has renamed it.
if(NOT TARGET utf8cpp)
  add_library(utf8cpp ALIAS utf8cpp::utf8cpp)
endif()
find_package(ZLIB REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)

# Version 19 is the one that is tested. Without it, the default is taken, or else the newest.
set(least_llvm 17)
set(suffixes "")
foreach(version RANGE ${least_llvm} 30)
  list(PREPEND suffixes -${version})
endforeach()
function(is_recent_llvm result program)
  execute_process(COMMAND ${program} --version OUTPUT_VARIABLE text)
  if(NOT text MATCHES "([0-9]+)\\.[0-9]+\\.[0-9]" OR CMAKE_MATCH_1 LESS least_llvm)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
function(find_llvm_program variable name)
  list(TRANSFORM suffixes PREPEND ${name})
  find_program(${variable} NAMES ${name}-19 ${name} ${suffixes} VALIDATOR is_recent_llvm)
  if(NOT ${variable})
    message(FATAL_ERROR "The build needs ${name} ${least_llvm} or later.")
  endif()
endfunction()
find_llvm_program(CLANG clang)
# Ubuntu's /usr/sbin/bpftool works only with the tools of the running kernel, though any would do.
file(GLOB ubuntu_tools /usr/lib/linux-tools/*)
find_program(BPFTOOL bpftool HINTS ${ubuntu_tools} PATHS /usr/sbin /sbin REQUIRED)

# Only LLVM's small static demangler is linked, so its CMake package is not needed.
find_llvm_program(LLVM_CONFIG llvm-config)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_includes
                OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${LLVM_CONFIG} --libdir OUTPUT_VARIABLE llvm_libraries
                OUTPUT_STRIP_TRAILING_WHITESPACE)
add_library(llvm_demangle STATIC IMPORTED)
set_target_properties(llvm_demangle PROPERTIES
  IMPORTED_LOCATION ${CMAKE_SYSROOT}${llvm_libraries}/libLLVMDemangle.a
  INTERFACE_INCLUDE_DIRECTORIES ${llvm_includes})
