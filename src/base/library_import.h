#pragma once

#include <dlfcn.h>

// Declares the member `name`, which points to the function `prefix_name` of a library that dlopen
// has given as `handle`.
#define CAIRN_IMPORT(prefix, name)                                                          \
  decltype(&prefix##_##name) name = /* NOLINT(bugprone-macro-parentheses): it is a name. */ \
      reinterpret_cast<decltype(&prefix##_##name)>(dlsym(handle, #prefix "_" #name))
