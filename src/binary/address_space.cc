#include "binary/address_space.h"

#include <algorithm>

namespace cairn {
namespace {

Mapping PartOf(Mapping mapping, ProcessRange range) {
  range = range.Within(mapping.range);
  mapping.module_start = mapping.ToModule(range.start);
  mapping.range = range;
  return mapping;
}

}  // namespace

void AddressSpace::Map(const Mapping& mapping) {
  if (mapping.range.empty()) return;
  Unmap(mapping.range, mapping.since);
  by_end_[mapping.range.end] = mapping;
}

void AddressSpace::Clear(Nanoseconds time) {
  Unmap({ProcessAddress(0), ProcessAddress(UINT64_MAX)}, time);
}

void AddressSpace::Unmap(ProcessRange range, Nanoseconds time) {
  while (!replaced_.empty() && replaced_.front().until + kHistory < time) replaced_.pop_front();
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

const Mapping* AddressSpace::Find(ProcessAddress address, Nanoseconds time) const {
  const auto next = by_end_.upper_bound(address);
  if (next != by_end_.end() && next->second.range.Contains(address) && next->second.since <= time) {
    return &next->second;
  }
  for (auto old = replaced_.rbegin(); old != replaced_.rend() && time < old->until; ++old) {
    if (old->mapping.range.Contains(address) && old->mapping.since <= time) return &old->mapping;
  }
  return nullptr;
}

std::vector<Mapping> AddressSpace::MappingsAt(Nanoseconds time) const {
  std::vector<Mapping> mappings;
  for (const auto& [end, mapping] : by_end_) {
    if (mapping.since <= time) mappings.push_back(mapping);
  }
  for (auto old = replaced_.rbegin(); old != replaced_.rend() && time < old->until; ++old) {
    if (old->mapping.since <= time) mappings.push_back(old->mapping);
  }
  std::ranges::sort(mappings, {}, [](const Mapping& mapping) { return mapping.range.start; });
  return mappings;
}

}  // namespace cairn
