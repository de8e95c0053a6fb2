#pragma once

#include "shim/originals.h"

// The lines of assembly that make all the stubs, by the macros that each entries.cc defines.
#define CAIRN_ENTRY(symbol, shape) "cairn_entry " #symbol "\n"
#define CAIRN_HIDDEN_ENTRY(symbol, shape) \
  "cairn_entry cairn_stub_" #symbol "\n.hidden cairn_stub_" #symbol "\n"
#define CAIRN_TEXT(number) #number
#define CAIRN_SPARES(total) "cairn_spares " CAIRN_TEXT(total) "\n"
#define CAIRN_ALL_ENTRIES                       \
  CAIRN_SHORTCUT_ALLOCATORS(CAIRN_HIDDEN_ENTRY) \
  CAIRN_STUB_ALLOCATORS(CAIRN_ENTRY) CAIRN_SPARES(CAIRN_MAX_HOOKS)
