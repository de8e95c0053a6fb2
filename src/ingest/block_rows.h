#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace cairn {

// The row of each live block, by its address. A large heap's entries are far out in memory, so each
// lies in the line that Prefetch names, or just after it. Abseil's table cannot be fetched ahead:
// GCC 12 drops the calls to its `prefetch`.
class BlockRows {
 public:
  static constexpr uint64_t kNoRow = UINT64_MAX;

  // GCC takes a function that only prefetches for one that does nothing, and drops its calls.
  [[gnu::always_inline]] void Prefetch(uint64_t address) const {
    const Entry* home = &entries_[HomeOf(address)];
    __builtin_prefetch(home);
    __builtin_prefetch(reinterpret_cast<const char*>(home) + 3 * sizeof(Entry));
  }

  // Returns the row that the address had before.
  std::optional<uint64_t> Put(uint64_t address, uint64_t row) {
    if (count_ * 3 >= entries_.size() * 2) Grow();
    const uint64_t old = std::exchange(entries_[Find(address)], {address, row}).row;
    if (old != kNoRow) return old;
    ++count_;
    return std::nullopt;
  }

  std::optional<uint64_t> Take(uint64_t address) {
    size_t hole = Find(address);
    const uint64_t row = entries_[hole].row;
    if (row == kNoRow) return std::nullopt;
    // A search stops at a hole, so the entries that it would hide move back.
    for (size_t at = Wrap(hole + 1); entries_[at].row != kNoRow; at = Wrap(at + 1)) {
      if (Wrap(at - HomeOf(entries_[at].address)) >= Wrap(at - hole))
        entries_[std::exchange(hole, at)] = entries_[at];
    }
    entries_[hole] = {};
    --count_;
    return row;
  }

  // Calls visit(address, row), in no order.
  void ForEach(auto visit) const {
    for (const Entry& entry : entries_) {
      if (entry.row != kNoRow) visit(entry.address, entry.row);
    }
  }

 private:
  struct Entry {
    uint64_t address = 0;
    uint64_t row = kNoRow;
  };

  size_t Wrap(size_t index) const { return index & (entries_.size() - 1); }
  size_t HomeOf(uint64_t address) const {
    const __uint128_t product = __uint128_t{address ^ seed_} * 0x9e3779b97f4a7c15;
    return Wrap(static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64));
  }
  // The address's entry, or else the empty one where it belongs.
  size_t Find(uint64_t address) const {
    size_t at = HomeOf(address);
    while (entries_[at].row != kNoRow && entries_[at].address != address) at = Wrap(at + 1);
    return at;
  }

  [[gnu::noinline]] void Grow() {
    const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(2 * entries_.size()));
    // The program cannot know this, and so cannot choose addresses that collide.
    seed_ = reinterpret_cast<uintptr_t>(entries_.data());
    for (const Entry& entry : old) {
      if (entry.row != kNoRow) entries_[Find(entry.address)] = entry;
    }
  }

  std::vector<Entry> entries_ = std::vector<Entry>(4);
  size_t count_ = 0;
  uint64_t seed_ = 0;
};

}  // namespace cairn
