#pragma once

#include "support/recording.h"

namespace cairn::test {

// Bytes, and the number of allocations.
using Amount = std::pair<uint64_t, uint64_t>;

// The output of `cairn heap --json`.
struct HeapFigures {
  nlohmann::json report;

  Amount Total(const std::string& measure) const { return AmountOf(report, measure); }
  // What is blamed on the function, in all heaps.
  Amount Of(const std::string& function, const std::string& measure) const {
    return Sum(report["functions"], "function", function, measure);
  }
  Amount In(const std::string& heap, const std::string& measure) const {
    return Sum(report["heaps"], "heap", heap, measure);
  }

 private:
  static Amount AmountOf(const nlohmann::json& group, const std::string& measure) {
    return {group.at(measure)["bytes"], group.at(measure)["count"]};
  }
  static Amount Sum(const nlohmann::json& groups, const char* key, const std::string& name,
                    const std::string& measure) {
    Amount sum;
    for (const nlohmann::json& group : groups) {
      if (group[key] != name) continue;
      sum.first += AmountOf(group, measure).first;
      sum.second += AmountOf(group, measure).second;
    }
    return sum;
  }
};

class HeapRecording : public Recording {
 protected:
  Outcome Trace(const Words& command, const Words& flags = {}) const {
    return Cairn(Words{"record", "--heap"} + flags + Words{"--"} + command);
  }
  HeapFigures Figures(const Words& flags = {}) const { return {Json(Words{"heap"} + flags)}; }
};

#define EXPECT_NOTHING_LOST(outcome)                                                         \
  EXPECT_THAT(outcome, testing::Field(&::cairn::test::Outcome::err, testing::HasSubstr(" 0 " \
                                                                                       "lost")))

}  // namespace cairn::test
