#pragma once

#include <vector>

#include "unwind/excerpts/excerpt_format.h"
#include "unwind/module/module_rules.h"

namespace cairn {

// A stretch of generated code, with the rules that follow from its bytes alone.
struct Excerpt {
  struct Row {
    ModuleRange range;
    cairn_fast_rule rule{};
  };

  ModuleRange range() const { return {start, start + bytes.size()}; }

  ModuleAddress start;  // It equals the address in the process.
  std::vector<uint8_t> bytes;
  std::vector<Row> rows;  // In address order.
};

// How the full walker left a frame in generated code.
struct GeneratedStep {
  CodePoint point;
  bool was_guess = false;  // The code gave no rule, so it followed the frame pointer.
  // The frame had been extended into its caller's, whose stack pointer it kept.
  bool kept_callers_sp = false;
  const Rule* usual_rule = nullptr;  // Its runtime gave this one, without a look at the code.
};

// The code that can follow the step's point. Nothing else must have been asked of the rules, or
// they could rest on other code. Absent unless the code bears the step out.
std::optional<Excerpt> MakeExcerpt(ModuleRules& fresh_rules, const GeneratedStep& step);

uint64_t ExcerptChecksum(ModuleAddress start, Bytes bytes);

}  // namespace cairn
