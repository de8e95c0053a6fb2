#pragma once

#include <unistd.h>

#include <filesystem>

#include "support/recording.h"

namespace cairn::test {

// Bytes, and the number of allocations.
using Amount = std::pair<uint64_t, uint64_t>;

// The output of `cairn heap --json`.
struct HeapFigures {
  nlohmann::json report;

  Amount Total(const std::string& measure) const { return AmountOf(report, measure); }
  std::vector<std::string> Gaps() const { return report.at("gaps"); }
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
  // Attaches once the command has said "waiting", and then makes the file "go".
  Outcome TraceRunning(const Words& command, const Words& flags = {}) const {
    Child running(command, folder_);
    EXPECT_TRUE(running.AwaitOutput("waiting"));
    Child recorder(
        Words{CairnPath(), "record", "--heap", "-p", std::to_string(running.pid())} + flags,
        folder_);
    // The file gets its name once the probes are in.
    for (int i = 0; i < 6000 && !std::filesystem::exists(Path("profile.cairn")); ++i)
      usleep(10'000);
    Write("go", "");
    EXPECT_EQ(running.Wait().status, 0);
    return recorder.Wait();
  }
  HeapFigures Figures(const Words& flags = {}) const { return {Json(Words{"heap"} + flags)}; }
};

#define EXPECT_NOTHING_LOST(outcome)                                                         \
  EXPECT_THAT(outcome, testing::Field(&::cairn::test::Outcome::err, testing::HasSubstr(" 0 " \
                                                                                       "lost")))

}  // namespace cairn::test
