#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

namespace cairn {

// Keeps the few results that were used last.
template <typename T>
class Recent {
 public:
  explicit Recent(size_t capacity) : capacity_(capacity) {}

  // Calls make(), which returns a shared_ptr, unless the key is known.
  std::shared_ptr<T> Get(const std::string& key, auto make) {
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found != entries_.end()) {
      std::rotate(found, found + 1, entries_.end());
    } else {
      if (entries_.size() == capacity_) entries_.erase(entries_.begin());
      entries_.emplace_back(key, make());
    }
    return entries_.back().second;
  }

  void Put(const std::string& key, std::shared_ptr<T> value) {
    std::erase_if(entries_, [&](const Entry& entry) { return entry.first == key; });
    Get(key, [&] { return value; });
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<T>>;

  size_t capacity_;
  std::vector<Entry> entries_;
};

}  // namespace cairn
