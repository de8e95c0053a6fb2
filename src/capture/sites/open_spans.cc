#include "capture/sites/open_spans.h"

#include <ranges>

namespace cairn {

void OpenSpans::BeginSpan(uint64_t key, uint32_t tid, uint64_t sp, Stretch span) {
  constexpr uint64_t kRedZone = 128;
  constexpr uint64_t kLargestFrames = 1 << 20;
  if (const auto earlier = spans_.extract(key)) earlier.mapped().Abandon(builder_);
  if (spans_.size() == kMostOpenStretches) return builder_.AddLoss({span.kind, span.start.time, 1});
  spans_.emplace(key, Span{std::move(span), tid});
  if (key + kRedZone - sp < kLargestFrames) threads_[tid].scoped.insert(key);
}

void OpenSpans::EndSpan(uint64_t key, uint32_t tid, Nanoseconds time) {
  auto span = spans_.extract(key);
  if (!span) return;
  if (const auto thread = threads_.find(span.mapped().tid); thread != threads_.end())
    thread->second.scoped.erase(key);
  if (span.mapped().tid != tid) span.mapped().values.back() = 1;
  span.mapped().Complete(builder_, time);
}

void OpenSpans::SetTag(uint32_t tid, Stretch tag) {
  constexpr size_t kMostKeys = 64;
  std::map<std::string, Stretch>& tags = threads_[tid].tags;
  const std::string key = std::get<std::string>(tag.values.front());
  if (const auto earlier = tags.find(key); earlier != tags.end()) {
    if (earlier->second.values == tag.values) return;
    earlier->second.Complete(builder_, tag.start.time);
    tags.erase(earlier);
  }
  if (key.empty() || std::get<std::string>(tag.values.back()).empty()) return;
  if (tags.size() == kMostKeys) return builder_.AddLoss({tag.kind, tag.start.time, 1});
  tags.emplace(key, std::move(tag));
}

void OpenSpans::StartPair(uint32_t tid, uint64_t sp, Stretch pair) {
  std::vector<Pair>& nest = threads_[tid].pairs[pair.kind];
  for (; !nest.empty() && nest.back().has_met_unwinding && nest.back().sp <= sp; nest.pop_back())
    nest.back().Abandon(builder_);
  // Its function may have returned early. But an interpreter nests its pairs in one frame.
  if (!nest.empty() && nest.back().sp <= sp) nest.back().Doubt(nest.back().start.time);
  // The oldest is the likeliest never to end.
  if (nest.size() == kMostOpenStretches) {
    const auto half = nest.begin() + kMostOpenStretches / 2;
    std::for_each(nest.begin(), half, [&](const Pair& old) { old.Abandon(builder_); });
    nest.erase(nest.begin(), half);
  }
  nest.push_back({std::move(pair), sp});
}

void OpenSpans::EndPair(uint32_t tid, KindId kind, Nanoseconds time) {
  std::vector<Pair>& nest = threads_[tid].pairs[kind];
  if (nest.empty()) return;
  // After an unwinding, this may be the end of any of those that were open then.
  if (nest.size() > 1 && nest.back().has_met_unwinding) {
    for (; !nest.empty(); nest.pop_back()) nest.back().Abandon(builder_);
    return;
  }
  nest.back().Complete(builder_, time);
  nest.pop_back();
}

void OpenSpans::Unwind(uint32_t tid, Nanoseconds time) {
  const auto thread = threads_.find(tid);
  if (thread == threads_.end()) return;
  for (const uint64_t key : std::exchange(thread->second.scoped, {})) {
    if (const auto span = spans_.find(key); span != spans_.end()) span->second.Doubt(time);
  }
  for (auto& [kind, nest] : thread->second.pairs) {
    for (Pair& pair : std::views::reverse(nest)) {
      if (std::exchange(pair.has_met_unwinding, true)) break;
      pair.Doubt(time);
    }
  }
}

void OpenSpans::EndTags(uint32_t tid, Nanoseconds time) {
  for (const auto& [key, tag] : std::exchange(threads_[tid].tags, {})) tag.Complete(builder_, time);
}

void OpenSpans::EndThread(uint32_t tid, Nanoseconds time) {
  EndTags(tid, time);
  Unwind(tid, time);
  for (const auto& [kind, nest] : threads_[tid].pairs) {
    for (const Pair& pair : nest) pair.CutOff(builder_, time);
  }
  threads_.erase(tid);
}

void OpenSpans::AbandonWork() {
  for (const auto& [key, span] : std::exchange(spans_, {})) span.Abandon(builder_);
  for (auto& [tid, thread] : threads_) {
    for (const auto& [kind, nest] : std::exchange(thread.pairs, {})) {
      for (const Pair& pair : nest) pair.Abandon(builder_);
    }
  }
}

void OpenSpans::ForEach(absl::FunctionRef<void(const Stretch&)> visit) const {
  for (const auto& [key, span] : spans_) visit(span);
  for (const auto& [tid, thread] : threads_) {
    for (const auto& [key, tag] : thread.tags) visit(tag);
    for (const auto& [kind, nest] : thread.pairs) std::ranges::for_each(nest, visit);
  }
}

}  // namespace cairn
