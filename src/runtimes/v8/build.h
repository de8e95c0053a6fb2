#pragma once

#include "runtimes/reading/build.h"

namespace cairn::v8 {

// What the recorder needs to read V8's objects. Offsets count from an object's true start.
struct Layout {
  cairn_v8_layout reader{};
  uint32_t major = 0;
  struct {
    uint16_t code, instructions, bytecodes, interpreter_data, scope;
  } types{};
  uint32_t baseline_kind = 0;
  uint32_t first_scope_variable = 0;
  uint32_t bytecode_positions = 0;
  uint32_t instructions_header = 0;
  uint32_t code_data = 0;  // For deoptimisation, or the bytecodes. The table of positions follows.
  uint32_t code_flags = 0;
  uint32_t code_size = 0;
  // Indexes in the data for deoptimisation.
  uint32_t literals = 0;
  uint32_t inlinings = 0;
  uint32_t outer_function = 0;
  // Maglev's: where the entries of its data start, and the numbers of operands of its commands.
  uint32_t first_exit = 0;
  uint32_t first_begin = 0;      // The first of the two commands that begin a translation.
  uint32_t safepoint_count = 0;  // The offset in its table. The widths of the fields follow.
  std::string_view operand_counts;
  // By width of operands and then by bytecode. Empty if the binary does not say.
  std::vector<uint8_t> bytecode_sizes;
};

// Whether it holds a V8 that publishes its layout. This goes by what it exports, and never by its
// name.
bool HasInterpreter(const ElfImage& image);
// Throws an Error that says why its frames cannot be read.
InterpreterBuild Describe(const ElfImage& image);

}  // namespace cairn::v8
