// ELF and PE files, with their tables, their code and their names.
#include "audit/check.h"
#include "base/error.h"
#include "support/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const cairn::fuzzing::InputFile file({data, size});
    cairn::BinaryCheck::Open(file.path(), {})->CheckAll();
  } catch (const cairn::Error&) {
    return 0;
  }
  return 0;
}
