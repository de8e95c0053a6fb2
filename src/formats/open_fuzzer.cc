// Every foreign format. scripts/fuzz runs it once for each, with seeds of that format alone.
#include "base/error.h"
#include "formats/open.h"
#include "support/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    cairn::fuzzing::UseEveryPart(
        cairn::OpenProfile(cairn::fuzzing::InputFile({data, size}).path(), {}));
  } catch (const cairn::Error&) {
    return 0;
  }
  return 0;
}
