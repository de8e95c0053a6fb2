#pragma once

#include <absl/strings/str_split.h>

#include <random>

#include "base/error.h"
#include "formats/open.h"
#include "profile/scan.h"
#include "support/recording.h"

namespace cairn::test {

// A test of files that other tools write, or read.
class ForeignFile : public Recording {
 protected:
  static Words SortedLines(const std::string& text) {
    Words lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
    std::ranges::sort(lines);
    return lines;
  }

  Words FoldedLines(const std::string& file, const Words& flags = {}) const {
    return SortedLines(MustCairn(Words{"export", file, "--format", "folded"} + flags));
  }

  Words FoldedFrom(const std::string& content, const Words& flags = {}) const {
    return FoldedLines(Write("input", content), flags);
  }

  // What Cairn says on standard error, which must go with this exit status.
  std::string Complaint(const std::string& content, int status) const {
    const Outcome outcome = Cairn({"info", Write("input", content)});
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return outcome.err;
  }

  std::map<std::string, int> EventCounts(const std::string& file, const char* key = "count") const {
    std::map<std::string, int> counts;
    const nlohmann::json info = Json({"info", file});
    for (const auto& event : info["events"]) counts[event["name"]] = event[key];
    return counts;
  }

  // Cut or changed at random, the file gives an Error or a profile whose IDs are valid.
  void ExpectSurvivesDamage(const std::string& content) const {
    std::mt19937 random(1);
    int opened = 0;
    for (int round = 0; round < 200; ++round) {
      std::string damaged = content;
      if (round % 4 == 0) damaged.resize(random() % content.size());
      for (int i = 0; i < round % 4; ++i)
        damaged[random() % content.size()] = static_cast<char>(random());
      try {
        const Profile profile = OpenProfile(Write("damaged", damaged), {});
        ++opened;
        for (const EventSet& events : profile.events) {
          const EventTable table = Gather(events);
          for (size_t row = 0; row < table.size(); ++row) {
            ASSERT_LT(table.threads[row], profile.threads.size());
            ASSERT_LT(table.stacks[row], profile.stacks.size());
            for (const FrameId frame : profile.FramesOf(table.stacks[row])) {
              ASSERT_FALSE(profile.LinesOf(frame).empty());
            }
          }
        }
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("cannot read"));
      }
    }
    EXPECT_GT(opened, 0);
  }
};

// The bytes of these values, one after another. A string is taken as it is.
std::string Packed(const auto&... values) {
  std::string bytes;
  const auto add = [&]<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      bytes += value;
    } else {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  };
  (add(values), ...);
  return bytes;
}

inline std::string Zeros(size_t count) { return std::string(count, '\0'); }
// With zeros, to a multiple of eight bytes.
inline std::string Aligned(const std::string& bytes) { return bytes + Zeros(-bytes.size() % 8); }

}  // namespace cairn::test
