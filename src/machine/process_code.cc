#include "machine/process_code.h"

namespace cairn {

CodeSnapshot::CodeSnapshot(std::vector<BinaryMapping> in_address_order)
    : mappings_(std::move(in_address_order)),
      has_labels_(std::ranges::any_of(
          mappings_, [](const BinaryMapping& mapping) { return mapping.module->has_labels(); })) {}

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
