#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace cairn::etl {

// What each ID stood for over time; Windows reuses them quickly. Pointers to values stay valid.
template <typename T>
class History {
 public:
  T& Begin(uint64_t id, uint64_t ticks) { return values_[{id, ticks}]; }

  // The last that began by then, or else the first. Null for an ID that was never seen.
  T* Find(uint64_t id, uint64_t ticks) {
    const auto later = values_.upper_bound({id, ticks});
    if (later != values_.begin() && std::prev(later)->first.first == id)
      return &std::prev(later)->second;
    return later != values_.end() && later->first.first == id ? &later->second : nullptr;
  }

  // The first that is at this time or later.
  T* FindNext(uint64_t id, uint64_t ticks) {
    const auto next = values_.lower_bound({id, ticks});
    return next != values_.end() && next->first.first == id ? &next->second : nullptr;
  }

  T& FindOrAdd(uint64_t id, uint64_t ticks) {
    T* found = Find(id, ticks);
    return found != nullptr ? *found : Begin(id, 0);
  }

 private:
  std::map<std::pair<uint64_t, uint64_t>, T> values_;
};

}  // namespace cairn::etl
