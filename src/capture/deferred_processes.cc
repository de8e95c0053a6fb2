#include "capture/deferred_processes.h"

#include <bit>
#include <cstring>
#include <ranges>

#include "machine/process_code.h"

namespace cairn {
namespace {

size_t WordsFor(size_t bytes) { return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t); }

}  // namespace

void DeferredProcesses::Keep(RecordSource& source, Bytes record, Held& held) {
  std::vector<uint64_t>& words = held.words;
  words.insert(words.end(), {std::bit_cast<uintptr_t>(&source), record.size()});
  words.resize(words.size() + WordsFor(record.size()));
  std::memcpy(&words[words.size() - WordsFor(record.size())], record.data(), record.size());
}

std::optional<DeferredProcesses::Held> DeferredProcesses::Take(uint32_t pid) {
  auto node = held_.extract(pid);
  if (!node) return std::nullopt;
  if (--children_[node.mapped().parent] == 0) children_.erase(node.mapped().parent);
  return std::move(node.mapped());
}

void DeferredProcesses::Release(uint32_t pid) {
  const std::optional<Held> held = Take(pid);
  if (!held) return;
  for (std::span<const uint64_t> rest = held->words; !rest.empty();
       rest = rest.subspan(2 + WordsFor(rest[1]))) {
    std::bit_cast<RecordSource*>(rest[0])->Deliver(BytesOf(rest.subspan(2)).first(rest[1]));
  }
}

void DeferredProcesses::ReleaseChildrenOf(uint32_t parent) {
  for (auto birth = births_.rbegin(); children_.contains(parent) && birth != births_.rend();
       ++birth) {
    const auto held = held_.find(birth->second);
    if (held != held_.end() && held->second.parent == parent) Release(birth->second);
  }
}

void DeferredProcesses::ReleaseAll() {
  for (const auto& [time, pid] : births_) Release(pid);
}

void DeferredProcesses::Pass(RecordSource& source, Nanoseconds time, Bytes record) {
  using enum RecordSubject::Role;
  const auto [role, pid, parent] = source.SubjectOf(record);
  if (role == kBirth) {
    constexpr size_t kUsualWords = 256;
    Release(parent);
    // An earlier process has had this ID.
    Take(pid);
    ReleaseChildrenOf(pid);
    Held& held = held_[pid] = {time, parent};
    held.words.reserve(kUsualWords);
    ++children_[parent];
    births_.emplace_back(time, pid);
    ++births_in_batch_;
    return Keep(source, record, held);
  }
  // The start of a set-ID program is announced as an exit, so records can follow one.
  if (const auto held = held_.find(pid);
      held != held_.end() && !held->second.has_exited && (role == kChange || role == kExit)) {
    held->second.has_exited = role == kExit;
    return Keep(source, record, held->second);
  }
  Release(pid);
  // A child starts as a copy of its parent, which must still be as it was.
  if (role == kChange) ReleaseChildrenOf(pid);
  if (role == kOfAll) ReleaseAll();
  source.Deliver(record);
}

void DeferredProcesses::EndBatch(Nanoseconds time) {
  const size_t older = births_.size() - std::exchange(births_in_batch_, 0);
  for (const auto& [born, pid] : births_ | std::views::drop(older)) {
    if (const auto held = held_.find(pid); held != held_.end() && !held->second.has_exited)
      Release(pid);
  }
  // Ingest takes no record that is older than its history.
  for (; !births_.empty() && births_.front().first + kMappingHistory / 2 < time;
       births_.pop_front()) {
    const auto [born, pid] = births_.front();
    if (const auto held = held_.find(pid); held != held_.end() && held->second.born == born)
      Take(pid);
  }
}

}  // namespace cairn
