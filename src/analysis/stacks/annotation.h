#pragma once

#include <string>
#include <vector>

#include "analysis/query/view.h"
#include "symbols/debug_files.h"

namespace cairn {

struct CodeWeight {
  uint64_t self = 0;
  uint64_t total = 0;  // With what it called. A stack counts once.
};

struct LineWeight : CodeWeight {
  StringId file = 0;
  uint32_t number = 0;  // Zero if it is not known.
};

struct InstructionWeight : CodeWeight {
  ModuleAddress address;
  // The address is that of the instruction after a call. Disassemble moves it to the call.
  bool is_return = false;
  StringId file = 0;
  uint32_t number = 0;
  std::string text;
};

// Where in one function the weight lies, wherever that function was inlined.
struct Annotation : CodeWeight {
  FunctionId function = 0;
  std::vector<LineWeight> lines;                // By file and number.
  std::vector<InstructionWeight> instructions;  // By address.
};

// One for each function that matches the pattern and has weight, heaviest first.
std::vector<Annotation> Annotate(const View& view, const std::string& pattern);

// Gives the instructions their text, and adds the few that come before each, since a sample tends
// to land after the instruction that took the time. False if the binary is not at hand.
bool Disassemble(Annotation& annotation, const Profile& profile, const SearchPaths& paths);

}  // namespace cairn
