cmake_minimum_required(VERSION 3.25)
project(Cairn VERSION 0.1.0 LANGUAGES CXX)

option(CAIRN_TESTS "Build the tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC 12 warns wrongly inside std::string and std::optional.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")

include(cmake/dependencies.cmake)
include(cmake/stage.cmake)

foreach(stage base binary unwind symbols profile ingest capture formats analysis cli)
  add_subdirectory(src/${stage})
endforeach()

if(CAIRN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
