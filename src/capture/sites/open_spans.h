#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <map>

#include "capture/sites/stretch.h"

namespace cairn {

// The spans, tags and pairs of USDT probes of one process that have not ended. Times count from the
// start.
class OpenSpans {
 public:
  explicit OpenSpans(ProfileBuilder& builder) : builder_(builder) {}

  // The span's last value is spans::kSwitchedField.
  void BeginSpan(uint64_t key, uint32_t tid, uint64_t sp, Stretch span);
  void EndSpan(uint64_t key, uint32_t tid, Nanoseconds time);
  // The tag's values are its key and its value. An empty value only ends the last.
  void SetTag(uint32_t tid, Stretch tag);
  // The pairs of one kind nest within a thread.
  void StartPair(uint32_t tid, uint64_t sp, Stretch pair);
  void EndPair(uint32_t tid, KindId kind, Nanoseconds time);
  // The thread may now skip the ends of its pairs, and of the spans of its scopes.
  void Unwind(uint32_t tid, Nanoseconds time);

  void EndThread(uint32_t tid, Nanoseconds time);
  // The thread's tags are not known past this time.
  void EndTags(uint32_t tid, Nanoseconds time);
  // Abandons all spans and pairs.
  void AbandonWork();
  void ForEach(absl::FunctionRef<void(const Stretch&)> visit) const;

 private:
  struct Span : Stretch {
    uint32_t tid = 0;
  };
  struct Pair : Stretch {
    uint64_t sp = 0;
    bool has_met_unwinding = false;
  };
  struct Thread {
    std::map<std::string, Stretch> tags;
    std::map<KindId, std::vector<Pair>> pairs;
    absl::flat_hash_set<uint64_t> scoped;  // The keys of its spans that lie on its stack.
  };

  ProfileBuilder& builder_;
  absl::flat_hash_map<uint64_t, Span> spans_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
};

}  // namespace cairn
