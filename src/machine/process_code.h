#pragma once

#include "binary/address_space.h"
#include "machine/binaries/binary.h"

namespace cairn {

class GeneratedCode;

// A mapping keeps its binary open.
using BinaryMapping = MappingOf<std::shared_ptr<Binary>>;

// A process's executable mappings at one moment. It never changes, so any thread may read it.
class CodeSnapshot {
 public:
  explicit CodeSnapshot(std::vector<BinaryMapping> in_address_order);

  const std::vector<BinaryMapping>& mappings() const { return mappings_; }
  const BinaryMapping* Find(ProcessAddress address) const;
  bool has_labels() const { return has_labels_; }
  bool has_v8() const { return has_v8_; }
  // When the youngest mapping was made.
  Nanoseconds last_change() const { return last_change_; }

 private:
  std::vector<BinaryMapping> mappings_;
  bool has_labels_ = false;
  bool has_v8_ = false;
  Nanoseconds last_change_ = 0;
};

// The code of one process over time. The replay thread owns it, and gives workers snapshots.
class ProcessCode {
 public:
  void Map(const BinaryMapping& mapping);
  // The process starts with the mappings that its parent had at that time.
  void Inherit(const ProcessCode& parent, Nanoseconds time);
  // The process has called exec.
  void Clear(Nanoseconds time);
  void ForgetHistory(Nanoseconds now) { space_.ForgetHistory(now); }

  // The result lasts until the next change.
  const BinaryMapping* Find(ProcessAddress address, Nanoseconds time) const {
    return space_.Find(address, time);
  }
  std::shared_ptr<const CodeSnapshot> SnapshotAt(Nanoseconds time);
  Nanoseconds last_change() const { return last_change_; }
  // The last time at which an address lost its meaning.
  Nanoseconds last_replacement() const { return space_.last_replacement(); }

  // What the process has generated since its fork or exec; null if nothing.
  std::shared_ptr<GeneratedCode> generated;

 private:
  void NoteChange(Nanoseconds time);

  AddressSpaceOf<std::shared_ptr<Binary>> space_;
  Nanoseconds last_change_ = 0;
  std::shared_ptr<const CodeSnapshot> latest_;
};

}  // namespace cairn
