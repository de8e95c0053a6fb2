#pragma once

namespace cairn::heap {

// A runtime that keeps objects in a heap of its own, known by a function that it exports.
struct Runtime {
  const char* name;
  const char* symbol;
  const char* switch_to_malloc = nullptr;  // An entry of the environment.
  const char* exception = "";              // To that.
};

inline constexpr Runtime kGo = {"Go", "_cgo_topofstack"};
inline constexpr Runtime kRuntimes[] = {
    kGo,
    {"the JVM", "JNI_CreateJavaVM"},
    {"V8", "_ZN2v87Isolate10GetCurrentEv"},
    {"Python", "PyObject_Malloc", "PYTHONMALLOC=malloc", ", unless it is free-threaded"},
    {"Ruby", "ruby_init"},
    {"PHP", "zend_mm_startup", "USE_ZEND_ALLOC=0"},
    {".NET", "coreclr_initialize"},
    {"Mono", "mono_jit_init"},
    {"Erlang", "enif_alloc"},
    {"LuaJIT", "luaJIT_setmode"},
    {"OCaml", "caml_alloc_shr"},
    {"Haskell", "hs_init"},
    {"the Boehm collector", "GC_malloc"},
};

}  // namespace cairn::heap
