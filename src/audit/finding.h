#pragma once

#include <string>
#include <vector>

#include "base/address.h"
#include "unwind/architecture.h"
#include "unwind/code/derived_rows.h"

namespace cairn {

// A stretch of code whose unwind info is missing or wrong.
struct Finding {
  enum class Problem : uint8_t { kMissing, kWrong };
  // It goes before the instruction at the address.
  struct Directive {
    ModuleAddress address;
    std::string text;
  };

  Problem problem = Problem::kMissing;
  ModuleRange range;
  std::string function;     // Its name, or module+0xSTART.
  std::string source_file;  // Empty if not known.
  std::string detail;
  // It is the toolchain's or the linker's code, which a library's author cannot change.
  bool is_note = false;
  std::vector<Directive> directives;
  std::string fix;  // Some lines: the directives, against the disassembly.
  bool is_simd = false;
};

constexpr std::string_view NameOf(Finding::Problem problem) {
  return problem == Finding::Problem::kMissing ? "missing" : "wrong";
}

// Fills in the directives and the fix, from the rule of each instruction.
void AddCfiFix(Finding& finding, const code::DerivedRows& rows, const Image& image,
               const Architecture& architecture);
// Whether a good part of the code works on vector registers.
bool IsSimd(ModuleRange range, const Image& image, const Architecture& architecture);
// The directives, each under the instruction before it; other instructions are left out.
std::string ListAgainstCode(const Finding& finding, const code::DerivedRows& rows,
                            const Image& image, const Architecture& architecture);

}  // namespace cairn
