#pragma once

#include <map>

#include "audit/verify/unwinders.h"

namespace cairn::verify {

enum class Verdict : uint8_t { kRight, kCut, kWrong };

// A verdict on one stack, and for an error, the frame from which the unwinder went astray.
struct Judgement {
  uint8_t unwinder = 0;
  Verdict verdict = Verdict::kRight;
  StackEnd end = StackEnd::kRoot;
  bool after_frame_record = false;  // The function had one earlier in this call.
  uint32_t module = TracedModules::kNone;
  ModuleAddress address;

  auto operator<=>(const Judgement&) const = default;
};

// Counts judgements, and explains them at the end.
class Scorecard {
 public:
  Scorecard(const Unwinders& unwinders, TracedModules& modules)
      : unwinders_(unwinders), modules_(modules), counts_(unwinders.all().size()) {}

  void Add(const Judgement& judgement, uint64_t count = 1);
  uint64_t steps() const { return counts_[0].right + counts_[0].errors(); }
  std::vector<UnwinderScore> Scores();

 private:
  FunctionErrors Explain(const Judgement& judgement);
  std::string_view FramePointerCause(const Judgement& judgement, const SourceLine& line);

  const Unwinders& unwinders_;
  TracedModules& modules_;
  std::vector<Counts> counts_;
  std::map<Judgement, uint64_t> errors_;
};

}  // namespace cairn::verify
