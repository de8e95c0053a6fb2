#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>

#include "ingest/block_rows.h"
#include "ingest/segments/keys.h"

namespace cairn {

// Takes allocations and releases from any source, in the order in which they happened, and adds the
// Heap events of profile/heap.h to a builder. It remembers only what is live, by numbers that hold
// in every segment. The builder's thread owns it.
class HeapEvents {
 public:
  enum class Name : uint32_t {};
  struct Heap {
    uint64_t process = 0;  // Any number that tells address spaces apart.
    Name name{};
  };
  // Who did it, and when, from the start of the recording. Times are nudged to rise strictly. The
  // IDs are those of the open segment.
  struct Call {
    Nanoseconds time = 0;
    ThreadId thread = 0;
    StackId stack = EmptyStack(StackEnd::kNotWalked);
  };
  struct Piece {
    uint64_t address = 0;
    uint64_t bytes = 0;  // Zero for a block, which is released whole.
    uint64_t row = 0;
  };
  // What a call that may still fail, such as realloc, is about to release.
  using Withdrawn = absl::InlinedVector<Piece, 1>;

  // Only if it `is_sampled` may an allocation have a count.
  explicit HeapEvents(ProfileBuilder& builder, bool is_sampled = false);

  Name NameOf(std::string_view text);
  // For losses.
  KindId kind() const { return allocation_kind_; }
  uint64_t allocations() const { return next_row_; }

  // A block that is still live at this address is released first. A sample stands for `count`
  // blocks of its size.
  void Allocate(Heap heap, uint64_t address, uint64_t bytes, const Call& call, uint64_t count = 1);
  // Returns false, and does nothing, if the block's allocation was not seen.
  bool Release(Heap heap, uint64_t address, const Call& call);
  // Readies the heap that was used last for a change at this address, which is soon to come.
  [[gnu::always_inline]] void Prefetch(uint64_t address) const {
    if (recent_ != nullptr) recent_->row_of_block.Prefetch(address);
  }
  // Regions differ from blocks in that any range of them can be released or replaced.
  void Map(Heap heap, uint64_t address, uint64_t bytes, const Call& call);
  void Unmap(Heap heap, uint64_t address, uint64_t bytes, const Call& call);
  void ReleaseAll(Heap heap, const Call& call);

  // These free the addresses for other threads at once; Release or Restore settles the outcome.
  Withdrawn WithdrawBlock(Heap heap, uint64_t address);
  Withdrawn WithdrawRange(Heap heap, uint64_t address, uint64_t bytes);
  void Release(const Withdrawn& pieces, const Call& call);
  void Restore(Heap heap, const Withdrawn& pieces);

  // The process is gone. What it held stays outstanding.
  void Forget(uint64_t process);
  // The same, and ends the lifetime of what it held. The call is by any of its threads, and its
  // time may be earlier than those before it.
  void End(uint64_t process, const Call& call);
  // That of the last event, as it was nudged.
  Nanoseconds latest_time() const { return std::max<Nanoseconds>(next_time_, 1) - 1; }

 private:
  struct Live {
    BlockRows row_of_block;
    absl::btree_map<uint64_t, Piece> region_by_end;
  };

  Live& LiveIn(Heap heap);
  void Add(KindId kind, const Call& call, std::span<const int64_t> values);
  uint64_t AddAllocation(Heap heap, uint64_t address, uint64_t bytes, const Call& call,
                         uint64_t count);
  void AddRelease(const Piece& piece, const Call& call);

  ProfileBuilder& builder_;
  const bool is_sampled_;
  KindId allocation_kind_;
  KindId release_kind_;
  std::vector<TextKey> names_ = {TextKey()};
  absl::flat_hash_map<std::string, Name> name_by_text_ = {{"", Name()}};
  absl::node_hash_map<uint64_t, absl::node_hash_map<Name, Live>> live_;
  Heap recent_heap_;
  Live* recent_ = nullptr;
  uint64_t next_row_ = 0;
  Nanoseconds next_time_ = 0;
};

}  // namespace cairn
