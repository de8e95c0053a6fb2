#pragma once

#include <absl/container/btree_map.h>

#include <algorithm>
#include <deque>
#include <vector>

#include "base/address.h"
#include "base/clock.h"

namespace cairn {

// How far a question about an address space may lag behind its changes. Samples from other CPUs
// can arrive late.
inline constexpr Nanoseconds kMappingHistory = 2 * kSecond;

// A stretch of executable memory. `Module` says whose code it is: an ID, or an owning pointer.
template <typename Module>
struct MappingOf {
  ProcessRange range;
  ModuleAddress module_start;  // The module address of range.start.
  Module module{};
  Nanoseconds since = 0;
  uint64_t inode = 0;  // Of what was mapped, where that is known.

  ModuleAddress ToModule(ProcessAddress address) const {
    return module_start + (address - range.start);
  }
};

// One process's executable mappings over time. Changes arrive in order, and one thread owns it.
template <typename Module>
class AddressSpaceOf {
 public:
  using Mapping = MappingOf<Module>;

  // Replaces whatever the mapping overlaps, from mapping.since on.
  void Map(const Mapping& mapping) {
    if (mapping.range.empty()) return;
    Unmap(mapping.range, mapping.since);
    by_end_[mapping.range.end] = mapping;
  }
  void Clear(Nanoseconds time) { Unmap({ProcessAddress(0), ProcessAddress(UINT64_MAX)}, time); }
  // Drops the replaced mappings that no question can ask for any more.
  void ForgetHistory(Nanoseconds now) {
    while (!replaced_.empty() && replaced_.front().until + kMappingHistory < now)
      replaced_.pop_front();
  }

  // The result lasts until the next change.
  const Mapping* Find(ProcessAddress address, Nanoseconds time) const {
    const auto next = by_end_.upper_bound(address);
    if (next != by_end_.end() && next->second.range.Contains(address) &&
        next->second.since <= time) {
      return &next->second;
    }
    for (auto old = replaced_.rbegin(); old != replaced_.rend() && time < old->until; ++old) {
      if (old->mapping.range.Contains(address) && old->mapping.since <= time) return &old->mapping;
    }
    return nullptr;
  }

  // In address order.
  std::vector<Mapping> MappingsAt(Nanoseconds time) const {
    std::vector<Mapping> mappings;
    mappings.reserve(by_end_.size());
    for (const auto& [end, mapping] : by_end_) {
      if (mapping.since <= time) mappings.push_back(mapping);
    }
    const size_t current = mappings.size();
    for (auto old = replaced_.rbegin(); old != replaced_.rend() && time < old->until; ++old) {
      if (old->mapping.since <= time) mappings.push_back(old->mapping);
    }
    if (mappings.size() > current)
      std::ranges::sort(mappings, {}, [](const Mapping& mapping) { return mapping.range.start; });
    return mappings;
  }

  // The last time at which an address lost its meaning.
  Nanoseconds last_replacement() const { return last_replacement_; }

 private:
  struct Replaced {
    Mapping mapping;
    Nanoseconds until;
  };

  static Mapping PartOf(Mapping mapping, ProcessRange range) {
    range = range.Within(mapping.range);
    mapping.module_start = mapping.ToModule(range.start);
    mapping.range = range;
    return mapping;
  }

  void Unmap(ProcessRange range, Nanoseconds time) {
    ForgetHistory(time);
    for (auto next = by_end_.upper_bound(range.start);
         next != by_end_.end() && next->second.range.Overlaps(range);
         next = by_end_.upper_bound(range.start)) {
      const Mapping old = next->second;
      by_end_.erase(next);
      replaced_.push_back({PartOf(old, range), time});
      last_replacement_ = std::max(last_replacement_, time);
      for (const ProcessRange rest :
           {ProcessRange{old.range.start, range.start}, ProcessRange{range.end, old.range.end}}) {
        if (!rest.empty()) by_end_[rest.end] = PartOf(old, rest);
      }
    }
  }

  absl::btree_map<ProcessAddress, Mapping> by_end_;
  std::deque<Replaced> replaced_;
  Nanoseconds last_replacement_ = 0;
};

using Mapping = MappingOf<uint32_t>;
using AddressSpace = AddressSpaceOf<uint32_t>;

}  // namespace cairn
