#include "machine/process_code.h"

namespace cairn {

CodeSnapshot::CodeSnapshot(std::vector<BinaryMapping> in_address_order)
    : mappings_(std::move(in_address_order)) {
  for (const BinaryMapping& mapping : mappings_) {
    const BinaryRuntimes& runtimes = mapping.module->runtimes();
    has_labels_ |= runtimes.has_labels;
    has_v8_ |= runtimes.interpreter && runtimes.interpreter->v8;
    last_change_ = std::max(last_change_, mapping.since);
  }
}

const BinaryMapping* CodeSnapshot::Find(ProcessAddress address) const {
  const auto next = std::ranges::upper_bound(
      mappings_, address, {}, [](const BinaryMapping& mapping) { return mapping.range.start; });
  return next != mappings_.begin() && next[-1].range.Contains(address) ? &next[-1] : nullptr;
}

void ProcessCode::NoteChange(Nanoseconds time) {
  last_change_ = std::max(last_change_, time);
  latest_ = nullptr;
}

void ProcessCode::Map(const BinaryMapping& mapping) {
  // A library that is loaded again where it was, or whose protection changes, is no new code.
  const BinaryMapping* old = space_.Find(mapping.range.start, kEndOfTime);
  if (old != nullptr && old->module == mapping.module && !mapping.module->is_generated() &&
      old->range.end >= mapping.range.end &&
      old->ToModule(mapping.range.start) == mapping.module_start) {
    return;
  }
  space_.Map(mapping);
  NoteChange(mapping.since);
}

void ProcessCode::Inherit(const ProcessCode& parent, Nanoseconds time) {
  for (BinaryMapping& mapping : parent.space_.MappingsAt(time)) {
    mapping.since = 0;
    Map(mapping);
  }
}

void ProcessCode::Clear(Nanoseconds time) {
  space_.Clear(time);
  generated = nullptr;
  NoteChange(time);
}

std::shared_ptr<const CodeSnapshot> ProcessCode::SnapshotAt(Nanoseconds time) {
  if (time < last_change_) return std::make_shared<CodeSnapshot>(space_.MappingsAt(time));
  if (!latest_) latest_ = std::make_shared<CodeSnapshot>(space_.MappingsAt(time));
  return latest_;
}

}  // namespace cairn
