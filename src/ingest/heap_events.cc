#include "ingest/heap_events.h"

#include <algorithm>
#include <array>

#include "profile/heap.h"

namespace cairn {
namespace {

uint64_t EndOf(uint64_t address, uint64_t bytes) {
  return address + std::min(bytes, UINT64_MAX - address);
}

}  // namespace

HeapEvents::HeapEvents(ProfileBuilder& builder, bool is_sampled)
    : builder_(builder),
      is_sampled_(is_sampled),
      allocation_kind_(builder.AddKind(is_sampled ? StoredSampleKind() : StoredAllocationKind())),
      release_kind_(builder.AddKind(StoredReleaseKind())) {}

HeapEvents::Name HeapEvents::NameOf(std::string_view text) {
  const auto [entry, added] = name_by_text_.try_emplace(absl::string_view(text.data(), text.size()),
                                                        static_cast<Name>(names_.size()));
  if (added) names_.emplace_back(text);
  return entry->second;
}

inline HeapEvents::Live& HeapEvents::LiveIn(Heap heap) {
  if (recent_ == nullptr || heap.process != recent_heap_.process || heap.name != recent_heap_.name)
      [[unlikely]] {
    recent_heap_ = heap;
    recent_ = &live_[heap.process][heap.name];
  }
  return *recent_;
}

// Distinct times keep the rows in the order of their numbers, and make the peak exact.
void HeapEvents::Add(KindId kind, const Call& call, std::span<const int64_t> values) {
  const Nanoseconds time = std::max(std::min<Nanoseconds>(call.time, INT64_MAX / 2), next_time_);
  next_time_ = time + 1;
  builder_.AddEvent(kind, {time, call.thread, call.stack, kNoCpu, values});
}

uint64_t HeapEvents::AddAllocation(Heap heap, uint64_t address, uint64_t bytes, const Call& call,
                                   uint64_t count) {
  const StringId name = names_[static_cast<size_t>(heap.name)].IdIn(builder_);
  const std::array<int64_t, kSampledCount + 1> values = {static_cast<int64_t>(bytes * count), name,
                                                         static_cast<int64_t>(address),
                                                         static_cast<int64_t>(count)};
  Add(allocation_kind_, call, std::span(values).first(kSampledCount + (is_sampled_ ? 1 : 0)));
  return next_row_++;
}

void HeapEvents::AddRelease(const Piece& piece, const Call& call) {
  Add(release_kind_, call,
      {{static_cast<int64_t>(piece.row),
        static_cast<int64_t>(std::min<uint64_t>(piece.bytes, INT64_MAX))}});
}

[[gnu::flatten]] void HeapEvents::Allocate(Heap heap, uint64_t address, uint64_t bytes,
                                           const Call& call, uint64_t count) {
  if (const auto old = LiveIn(heap).row_of_block.Put(address, next_row_))
    AddRelease({.row = *old}, {call.time, call.thread});
  AddAllocation(heap, address, bytes, call, count);
}

[[gnu::flatten]] bool HeapEvents::Release(Heap heap, uint64_t address, const Call& call) {
  const std::optional<uint64_t> row = LiveIn(heap).row_of_block.Take(address);
  if (row) AddRelease({.row = *row}, call);
  return row.has_value();
}

void HeapEvents::Map(Heap heap, uint64_t address, uint64_t bytes, const Call& call) {
  bytes = EndOf(address, bytes) - address;
  if (bytes == 0) return;
  Unmap(heap, address, bytes, call);
  Restore(heap, {{address, bytes, AddAllocation(heap, address, bytes, call, 1)}});
}

void HeapEvents::Unmap(Heap heap, uint64_t address, uint64_t bytes, const Call& call) {
  Release(WithdrawRange(heap, address, bytes), call);
}

void HeapEvents::ReleaseAll(Heap heap, const Call& call) {
  Withdrawn all = WithdrawRange(heap, 0, UINT64_MAX);
  std::exchange(LiveIn(heap).row_of_block, {}).ForEach([&](uint64_t address, uint64_t row) {
    all.push_back({address, 0, row});
  });
  std::ranges::sort(all, {}, &Piece::row);
  Release(all, call);
}

HeapEvents::Withdrawn HeapEvents::WithdrawBlock(Heap heap, uint64_t address) {
  const std::optional<uint64_t> row = LiveIn(heap).row_of_block.Take(address);
  return row ? Withdrawn{{address, 0, *row}} : Withdrawn();
}

HeapEvents::Withdrawn HeapEvents::WithdrawRange(Heap heap, uint64_t address, uint64_t bytes) {
  auto& regions = LiveIn(heap).region_by_end;
  const uint64_t end = EndOf(address, bytes);
  Withdrawn pieces;
  for (auto next = regions.upper_bound(address);
       address < end && next != regions.end() && next->second.address < end;
       next = regions.upper_bound(address)) {
    const auto [old_end, old] = *next;
    regions.erase(next);
    const uint64_t start = std::max(address, old.address);
    pieces.push_back({start, std::min(end, old_end) - start, old.row});
    if (old.address < address) regions[address] = {old.address, address - old.address, old.row};
    if (end < old_end) regions[old_end] = {end, old_end - end, old.row};
  }
  return pieces;
}

void HeapEvents::Release(const Withdrawn& pieces, const Call& call) {
  for (const Piece& piece : pieces) AddRelease(piece, call);
}

void HeapEvents::Restore(Heap heap, const Withdrawn& pieces) {
  Live& live = LiveIn(heap);
  for (const Piece& piece : pieces) {
    if (piece.bytes == 0) {
      // A block that has taken the address meanwhile keeps it.
      if (const auto newer = live.row_of_block.Put(piece.address, piece.row))
        live.row_of_block.Put(piece.address, *newer);
    } else {
      live.region_by_end.try_emplace(piece.address + piece.bytes, piece);
    }
  }
}

void HeapEvents::End(uint64_t process, const Call& call) {
  Add(release_kind_, call, {{kProcessEnded, static_cast<int64_t>(call.time)}});
  Forget(process);
}

void HeapEvents::Forget(uint64_t process) {
  live_.erase(process);
  recent_ = nullptr;
}

}  // namespace cairn
