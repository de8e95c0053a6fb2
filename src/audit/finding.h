#pragma once

#include <string>
#include <vector>

#include "base/address.h"
#include "unwind/architecture.h"
#include "unwind/code/audit.h"
#include "unwind/code/derived_rows.h"

namespace cairn {

// A stretch of code whose unwind info is missing or wrong.
struct Finding {
  enum class Problem : uint8_t { kMissing, kWrong };
  enum class Severity : uint8_t {
    kLow,     // Only a saved register is misplaced, at a few instructions.
    kMedium,  // That at more of them, or the return address at a few.
    kHigh,
  };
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
  std::string nasm_fix;  // The same for NASM. Empty unless it is x86-64 ELF code.
  Severity severity = Severity::kHigh;
  std::string form;  // The few instructions at which it is wrong; or else empty.
  // It stays the same when a rebuild moves the code.
  std::string fingerprint;
  uint32_t line = 0;  // In the source file, if that is known.

  // "gnu", "nasm", or by default what the source file's name suggests.
  const std::string& FixIn(std::string_view syntax = "") const {
    const bool is_nasm = syntax.empty() ? source_file.ends_with("asm") : syntax == "nasm";
    return is_nasm && !nasm_fix.empty() ? nasm_fix : fix;
  }
};

inline constexpr std::array<std::string_view, 3> kSeverityNames = {"low", "medium", "high"};

constexpr std::string_view NameOf(Finding::Problem problem) {
  return problem == Finding::Problem::kMissing ? "missing" : "wrong";
}

// Fills in the directives and the fix, from the rule of each instruction.
void AddCfiFix(Finding& finding, const code::DerivedRows& rows, const Image& image,
               const Architecture& architecture);
// Sets the severity and the form, from those that are of the worst kind.
void Grade(Finding& finding, std::span<const code::Correction> corrections, const Image& image,
           const Architecture& architecture);
// By its name. If it has none, that is made up, and it is known by the kinds of its instructions.
void NameAndFingerprint(Finding& finding, std::string_view file_name, const Image& image,
                        const Architecture& architecture);
// Whether a good part of the code works on vector registers.
bool IsSimd(ModuleRange range, const Image& image, const Architecture& architecture);
// The directives, each under the instruction before it; other instructions are left out.
std::string ListAgainstCode(const Finding& finding, const code::DerivedRows& rows,
                            const Image& image, const Architecture& architecture);

}  // namespace cairn
