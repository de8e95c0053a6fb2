#include "support/bare_code.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const cairn::Machine machine : {cairn::Machine::kAmd64, cairn::Machine::kArm64}) {
    cairn::test::BareCode code(std::string(cairn::AsText({data, size})), machine);
    for (size_t offset = 0; offset < size; offset += size / 8 + 1) code.RuleAt(offset);
  }
  return 0;
}
