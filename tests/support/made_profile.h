#pragma once

#include <map>

#include "analysis/query/view.h"
#include "profile/builder.h"
#include "support/programs.h"

namespace cairn::test {

// Builds a profile of CPU samples from stacks written as "main;lib.so!parse;read_[i]".
// The suffixes are those of folded stacks, "0x1" is a bare address, and "[broken]" may come first.
class MadeProfile {
 public:
  static constexpr Nanoseconds kPeriod = kMillisecond;

  explicit MadeProfile(std::string module = "app");

  ProfileBuilder& builder() { return builder_; }
  StackId Stack(const std::string& text, StackEnd end = StackEnd::kRoot);
  // Later samples are this thread's, from this time.
  MadeProfile& On(uint32_t tid, Nanoseconds time = 0);
  // Adds samples, one period apart.
  MadeProfile& Add(int count, const std::string& stack, StackEnd end = StackEnd::kRoot);
  Profile Finish();
  void Save(const std::string& path);

 private:
  FrameId FrameOf(const Words& names);

  ProfileBuilder builder_;
  std::string module_;
  KindId kind_;
  std::map<uint32_t, ThreadId> threads_;
  std::map<Words, FrameId> frames_;
  ThreadId thread_ = 0;
  Nanoseconds time_ = 0;
};

// The weight of each stack, written as above but without modules.
std::map<std::string, uint64_t> FoldedOf(const View& view);

}  // namespace cairn::test
